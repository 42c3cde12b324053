#include "analysis/passes.h"

#include "analysis/activity.h"

/* One who sleeps for no longer than this has wanted to, and will soon go on. */
enum { BRIEF_SLEEP_MS = 10000 };

/* A runtime's own threads tick whatever the program does. But where it has tasks, a thread that is
 * idle now may have run one a moment ago. */
static bool only_ticks(const struct wait_graph *graph, const struct actor *actor)
{
    if (actor->process->tasks.count)
        return false;
    struct backtrace backtrace = {0};
    backtrace_fill_actor(&backtrace, graph->snapshot, actor);
    const bool is_internal = actor_is_internal(actor, &backtrace);
    backtrace_deinit(&backtrace);
    return is_internal;
}

static bool is_active(const struct wait_graph *graph, const struct wait_node *node)
{
    const struct thread *thread = node->actor.thread;
    const struct wait *wait = &thread->wait;
    if (wait->lock.wakes_often || thread->frozen || thread->state == 'T')
        return false;
    return (thread->state == 'R' || (thread->sleep_known && node->asleep_ms < LONG_WAIT_MS) ||
            (wait->timeout_ms && wait->timeout_ms <= BRIEF_SLEEP_MS)) &&
           !only_ticks(graph, &node->actor);
}

static bool awaits_person(const struct wait_graph *graph, const struct wait_node *node)
{
    (void)graph;
    if (node->actor.thread->state != 'S')
        return false;
    const struct wait *wait = node->actor.wait;
    bool reads_terminal = wait_kind(wait) == CALL_READ && path_is_terminal(wait->object);
    for (size_t i = 0; i < wait->endpoint_count; i++)
        reads_terminal |= wait->endpoints[i].reads && path_is_terminal(wait->endpoints[i].object);
    return reads_terminal;
}

/* An event loop watches many peers that owe it nothing. */
static bool depends_on(const struct wait_edge *edge, size_t holder)
{
    return edge->kind != RESOURCE_DATA || holder == edge->lead;
}

static bool is_led_by(const struct wait_edge *edge, size_t holder)
{
    return holder == edge->lead && edge_is_owed(edge);
}

/* Marks the threads that pass the test, and all who depend on them. The caller frees the marks. */
static bool *mark_dependants(const struct wait_graph *graph,
                             bool (*test)(const struct wait_graph *graph,
                                          const struct wait_node *node))
{
    bool *marks = ALLOCATE(bool, graph->node_count);
    for (size_t i = 0; i < graph->node_count; i++)
        marks[i] = graph->nodes[i].present && graph->nodes[i].actor.thread &&
                   test(graph, &graph->nodes[i]);
    wait_graph_spread(graph, marks, depends_on);
    return marks;
}

static bool has_marked_holder(const struct wait_node *node, const bool *marks)
{
    for (size_t i = 0; i < node->edge.holder_count; i++)
        if (marks[node->edge.holders[i]])
            return true;
    return false;
}

void judge_motion(struct wait_graph *graph)
{
    bool *active = NULL, *attended = NULL;
    AUTO_FREE bool *flows = ALLOCATE(bool, graph->node_count);
    for (size_t i = 0; i < graph->node_count; i++) {
        struct wait_node *node = &graph->nodes[i];
        if (node_is_process(node))
            continue;
        node->may_move = wait_may_progress(node->actor.wait);
        if (node->edge.kind != RESOURCE_ROOM)
            continue;
        active = active ? active : mark_dependants(graph, is_active);
        attended = attended ? attended : mark_dependants(graph, awaits_person);
        /* A reader that works may have taken a buffer's worth, and come back for more only later.
         */
        node->may_move |= has_marked_holder(node, active);
        flows[i] = node->actor.wait->progress == PROGRESS_SEEN || has_marked_holder(node, attended);
    }
    /* Those who queue for a lock behind such a writer only share its pace. */
    if (active)
        wait_graph_spread(graph, flows, is_led_by);
    for (size_t i = 0; i < graph->node_count; i++) {
        graph->nodes[i].flows = flows[i];
        graph->nodes[i].may_move |= flows[i];
    }
    free(active);
    free(attended);
}

/* Nobody takes a lock or reads a queue in their sleep, so a long one needs no second look. But a
 * holder that was read while it still waited for the lock has taken it only since. */
static bool rests(const struct wait_node *holder, const struct wait_node *waiter)
{
    return holder->asleep_ms >= LONG_WAIT_MS && !waiter->actor.wait->lock.overstates_times &&
           (holder->edge.kind != RESOURCE_LOCK || holder->edge.resource != waiter->edge.resource);
}

bool holder_rests(const struct wait_graph *graph, size_t holder, const struct wait_node *waiter)
{
    const struct wait_node *node = &graph->nodes[holder];
    if (!node_is_process(node))
        return rests(node, waiter);
    for (size_t i = 0; i < node->edge.holder_count; i++) {
        const struct wait_node *thread = &graph->nodes[node->edge.holders[i]];
        if (thread != waiter && !rests(thread, waiter))
            return false;
    }
    return node->edge.holder_count > 0;
}
