#include "analysis/idle.h"

#include "analysis/own_code.h"

void idle_judge_init(struct idle_judge *judge, const struct wait_graph *graph)
{
    *judge = (struct idle_judge){.graph = graph};
    for (size_t i = 0; i < graph->node_count; i++) {
        const struct wait_node *node = &graph->nodes[i];
        if (node_is_process(node) || !node->present)
            continue;
        /* A task whose runtime keeps no time may have waited for ever. */
        if (node->edge.kind == RESOURCE_LOCK && node->waited_ms < LONG_WAIT_MS &&
            (node->actor.thread || actor_knows_its_time(&node->actor)))
            table_add_new(&judge->recently_wanted, node->edge.resource);
    }
}

void idle_judge_deinit(struct idle_judge *judge)
{
    table_deinit(&judge->recently_wanted);
    leaders_deinit(&judge->leaders);
    backtrace_deinit(&judge->backtrace);
}

/* Stands for the program's function that the node is in, or for want of a name, for its caller. */
static uint64_t own_function(struct idle_judge *judge, const struct wait_node *node)
{
    backtrace_fill_actor(&judge->backtrace, judge->graph->snapshot, &node->actor);
    const struct named_frame *own = own_code_innermost(&judge->backtrace);
    if (own && own->place->function)
        return hash_text(0, own->place->function);
    return own && own + 1 < judge->backtrace.frames + judge->backtrace.count
               ? own[1].frame->pc
               : (uint64_t)(node - judge->graph->nodes);
}

/* In some pools, the one thread that waits for work holds a lock at which the others queue. */
static bool leads_idle_pool(struct idle_judge *judge, const struct wait_node *holder,
                            const struct wait_node *waiter)
{
    return node_accepts(holder) || (node_awaits_event(holder) &&
                                    own_function(judge, holder) == own_function(judge, waiter));
}

/* A holder that was read while it still waited for this lock has taken it only since. */
static bool has_slept_with_lock(const struct wait_node *holder, const struct wait_node *waiter)
{
    return holder && holder->waited_ms >= LONG_WAIT_MS &&
           holder->edge.resource != waiter->edge.resource;
}

bool idle_explains_wait(struct idle_judge *judge, const struct wait_node *node)
{
    const struct wait_node *nodes = judge->graph->nodes;
    if (node->edge.kind != RESOURCE_LOCK)
        return false;
    size_t lead = node->edge.lead;
    if (lead != NOT_FOUND && node_is_process(&nodes[lead]))
        lead = nodes[lead].edge.lead;
    const struct wait_node *holder = lead == NOT_FOUND ? NULL : &nodes[lead];
    /* A lock that changes hands keeps getting new waiters, and its holder is never long asleep. */
    if (node->actor.wait->progress == PROGRESS_UNWATCHED &&
        table_find(&judge->recently_wanted, node->edge.resource) != NOT_FOUND &&
        !has_slept_with_lock(holder, node))
        return true;
    if (!holder)
        return !wait_is_for_file_lock(node->actor.wait) &&
               leaders_explain_wait(&judge->leaders, judge->graph, node);
    /* A second instance that waits for a server's lock file is blocked, however idle that is. */
    const bool same_program = text_equal(holder->actor.process->name, node->actor.process->name);
    return !node->actor.diagnosis->lock.is_global && same_program &&
           leads_idle_pool(judge, holder, node);
}
