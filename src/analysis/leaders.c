#include "analysis/leaders.h"

#include "analysis/own_code.h"

void leaders_deinit(struct leaders *leaders)
{
    table_deinit(&leaders->awaiting_work);
    table_deinit(&leaders->accepting);
    table_deinit(&leaders->writing);
    backtrace_deinit(&leaders->backtrace);
}

bool node_accepts(const struct wait_node *node)
{
    const struct wait *wait = node->actor.wait;
    bool accepts = wait->in_call && wait->call && text_starts_with(wait->call->name, "accept");
    for (size_t i = 0; i < wait->endpoint_count; i++)
        accepts |= wait->endpoints[i].listens;
    return accepts;
}

static bool is_open_to_any_sender(const struct endpoint *endpoint)
{
    return endpoint->reads && text_starts_with(endpoint->object, "udp ") &&
           !strstr(endpoint->object, " -> ");
}

bool node_awaits_event(const struct wait_node *node)
{
    const struct wait *wait = node->actor.wait;
    bool talks = false, receives = false;
    for (size_t i = 0; i < wait->endpoint_count; i++) {
        receives |= is_open_to_any_sender(&wait->endpoints[i]);
        talks |= wait->endpoints[i].channel.kind != CHANNEL_NONE &&
                 !is_open_to_any_sender(&wait->endpoints[i]);
    }
    return ((wait_is_epoll(wait) || receives) && !talks) || node->edge.kind == RESOURCE_SIGNAL;
}

static bool reads_standard_input(const struct wait *wait)
{
    return wait_kind(wait) == CALL_READ && (uint32_t)wait->arguments[0] == 0;
}

/* A function without a name is known by its caller. NULL stands for a stack without own code. */
static uint64_t function_key(const struct wait_node *node, const struct backtrace *backtrace,
                             const struct named_frame *own)
{
    const bool has_caller = own && own + 1 < backtrace->frames + backtrace->count;
    return resource_of_process(node, own && own->place->function
                                         ? hash_text(0, own->place->function)
                                     : has_caller ? own[1].frame->pc
                                                  : 0);
}

static void add_functions(struct table *functions, const struct wait_node *node,
                          const struct backtrace *backtrace)
{
    table_add_new(functions, function_key(node, backtrace, own_code_innermost(backtrace)));
    for (size_t i = 0; i < backtrace->count; i++)
        if (backtrace->frames[i].origin == ORIGIN_OWN)
            table_add_new(functions, function_key(node, backtrace, &backtrace->frames[i]));
}

static void find_leaders(struct leaders *leaders, const struct wait_graph *graph)
{
    const struct task_group *seen = NULL;
    for (const struct wait_node *node = graph->nodes;
         node && node < graph->nodes + graph->node_count; node++) {
        if (node_is_process(node) || !node->present)
            continue;
        if (node->edge.kind == RESOURCE_ROOM && node->may_move)
            table_add_new(&leaders->writing, node->actor.ref.process);
        const bool accepts = node_accepts(node);
        if ((!accepts && !node_awaits_event(node) && !reads_standard_input(node->actor.wait)) ||
            (seen && node->actor.group == seen))
            continue;
        seen = node->actor.group;
        backtrace_fill_actor(&leaders->backtrace, graph->snapshot, &node->actor);
        add_functions(accepts ? &leaders->accepting : &leaders->awaiting_work, node,
                      &leaders->backtrace);
    }
    leaders->are_known = true;
}

/* A leader is inside the function in which the others queue. Servers often take their lock in a
 * function of its own, so for one who accepts, any function in common will do. */
bool leaders_explain_wait(struct leaders *leaders, const struct wait_graph *graph,
                          const struct wait_node *waiter)
{
    if (!leaders->are_known)
        find_leaders(leaders, graph);
    const struct backtrace *backtrace = &leaders->backtrace;
    backtrace_fill_actor(&leaders->backtrace, graph->snapshot, &waiter->actor);
    const uint64_t innermost = function_key(waiter, backtrace, own_code_innermost(backtrace));
    bool explains = table_find(&leaders->writing, waiter->actor.ref.process) != NOT_FOUND ||
                    table_find(&leaders->awaiting_work, innermost) != NOT_FOUND ||
                    table_find(&leaders->accepting, innermost) != NOT_FOUND;
    for (size_t i = 0; !explains && i < backtrace->count; i++)
        explains = backtrace->frames[i].origin == ORIGIN_OWN &&
                   table_find(&leaders->accepting,
                              function_key(waiter, backtrace, &backtrace->frames[i])) != NOT_FOUND;
    return explains;
}
