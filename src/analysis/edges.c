#include "analysis/passes.h"

#include "analysis/edges.h"

/* The first row that applies fills the edge, all but `next`. */
static const struct {
    bool (*applies)(const struct wait *wait);
    void (*fill_edge)(const struct wait_graph *graph, struct wait_node *node);
} kinds[] = {
    {wait_is_for_lock, lock_edge},
    {wait_is_for_child, child_edge},
    {wait_is_for_file_lock, file_lock_edge},
    {wait_is_for_process, channel_edge},
};

/* A wait on the process's own pipes or sockets alone gets no `next`, and so is free: it is as
 * likely to be for a signal handler. */
static void close_edge(const struct wait_graph *graph, struct wait_node *node)
{
    const struct wait *wait = node->actor.wait;
    struct wait_edge *edge = &node->edge;
    if (edge->open_ended || !wait->confirmed || wait_may_progress(wait) ||
        (node->ran_lately && !wait->lock.wakes_often))
        return;
    const size_t own = graph->process_node[node->actor.ref.process];
    for (size_t i = 0; i < edge->holder_count; i++)
        if ((edge->holders[i] != own || edge->kind == RESOURCE_LOCK) &&
            (edge->next == NOT_FOUND || edge->holders[i] == edge->lead))
            edge->next = edge->holders[i];
}

static void link_waiter(const struct wait_graph *graph, struct wait_node *node)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (kinds[i].applies(node->actor.wait)) {
            kinds[i].fill_edge(graph, node);
            close_edge(graph, node);
            return;
        }
    }
}

static uint64_t tid_key(const struct actor *actor)
{
    return (uint64_t)actor->ref.process << 32 | (uint32_t)actor_tid(actor);
}

/* A task without a wait of its own waits for whatever holds up the thread that it runs on. If the
 * task moved while it was read, it may have left that thread. */
static void link_to_thread(struct wait_node *node, const struct table *waiting_threads)
{
    const size_t thread = table_find(waiting_threads, tid_key(&node->actor));
    if (thread == NOT_FOUND)
        return;
    const struct stack *stack = &node->actor.group->stack;
    struct wait_edge *edge = &node->edge;
    edge->kind = RESOURCE_THREAD;
    edge->open_ended = stack_has_guess(stack) || stack->end == END_UNCONFIRMED ||
                       (stack->place_count && stack->places->place.guessed);
    edge->lead = *PUSH(edge->holders, edge->holder_count) = thread;
    edge->next = edge->open_ended ? NOT_FOUND : thread;
}

static bool leads_out(const struct wait_graph *graph, size_t index)
{
    const struct wait_node *node = &graph->nodes[index];
    return node->edge.next != NOT_FOUND &&
           graph->nodes[node->edge.next].actor.process != node->actor.process;
}

/* A process waits for all of its threads, so that any one that is free makes it free. */
static void link_process(const struct wait_graph *graph, size_t index)
{
    const struct process *process = graph->nodes[index].actor.process;
    struct wait_edge *edge = &graph->nodes[index].edge;
    edge->kind = RESOURCE_THREAD;
    edge->open_ended = process->status != PROCESS_OK;
    for (size_t thread = index + 1; thread <= index + process->thread_count; thread++) {
        if (!graph->nodes[thread].present)
            continue;
        edge->lead = edge->holder_count ? NOT_FOUND : thread;
        *PUSH(edge->holders, edge->holder_count) = thread;
        if (!edge->open_ended && (edge->next == NOT_FOUND ||
                                  (leads_out(graph, thread) && !leads_out(graph, edge->next))))
            edge->next = thread;
    }
}

void add_edges(struct wait_graph *graph)
{
    survey_locks(graph);
    /* A process's threads come before its tasks, so this has them when those need them. */
    struct table waiting_threads = {0};
    link_pools(graph);
    for (size_t i = 0; i < graph->node_count; i++) {
        struct wait_node *node = &graph->nodes[i];
        const struct actor *actor = &node->actor;
        if (node_is_process(node))
            continue;
        link_waiter(graph, node);
        if (actor->thread && node->edge.holder_count && actor->process->tasks.count)
            table_add(&waiting_threads, tid_key(actor), i);
        else if (actor->task && actor->task->tid && node->edge.kind == RESOURCE_NONE)
            link_to_thread(node, &waiting_threads);
    }
    table_deinit(&waiting_threads);
    for (size_t i = 0; i < graph->snapshot->process_count; i++)
        link_process(graph, graph->process_node[i]);
}
