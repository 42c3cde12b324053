#include "analysis/passes.h"

/* For each node, the list of those whose closed edges lead to it. */
struct waiters {
    size_t *first; /* one more than an index into `links`, or 0 */
    struct waiter_link {
        size_t waiter, next;
    } * links;
    size_t count;
};

static struct waiters list_waiters(const struct wait_graph *graph)
{
    struct waiters waiters = {.first = ALLOCATE(size_t, graph->node_count)};
    for (size_t node = 0; node < graph->node_count; node++) {
        const struct wait_edge *edge = &graph->nodes[node].edge;
        for (size_t i = 0; edge->next != NOT_FOUND && i < edge->holder_count; i++) {
            size_t *first = &waiters.first[edge->holders[i]];
            *PUSH(waiters.links, waiters.count) = (struct waiter_link){node, *first};
            *first = waiters.count;
        }
    }
    return waiters;
}

static bool *find_free_nodes(const struct wait_graph *graph, const struct waiters *waiters,
                             bool doubts_set_free)
{
    bool *is_free = ALLOCATE(bool, graph->node_count);
    AUTO_FREE size_t *pending = ALLOCATE(size_t, graph->node_count);
    size_t count = 0;
    for (size_t i = 0; i < graph->node_count; i++) {
        const struct wait_edge *edge = &graph->nodes[i].edge;
        is_free[i] = edge->next == NOT_FOUND || (doubts_set_free && edge->doubts);
        if (is_free[i])
            pending[count++] = i;
    }
    while (count && waiters->links) {
        for (size_t at = waiters->first[pending[--count]]; at; at = waiters->links[at - 1].next) {
            const size_t waiter = waiters->links[at - 1].waiter;
            if (!is_free[waiter])
                pending[count++] = waiter;
            is_free[waiter] = true;
        }
    }
    return is_free;
}

/* Gives the finding every node from `start` on, up to one that has a finding already. */
static void claim_path(struct wait_graph *graph, size_t start, size_t index, bool is_cycle,
                       bool proven)
{
    struct finding *finding = &graph->snapshot->findings[index];
    for (size_t at = start; graph->nodes[at].finding == NOT_FOUND;
         at = graph->nodes[at].edge.next) {
        const struct wait_node *node = &graph->nodes[at];
        wait_graph_claim(graph, at, index, is_cycle);
        if (finding->kind == FINDING_PROBABLE_DEADLOCK)
            finding->doubts |= node->edge.doubts;
        if (proven && !node_is_process(node)) {
            node->actor.diagnosis->deadlocked = is_cycle;
            node->actor.diagnosis->behind_deadlock = !is_cycle;
        }
    }
}

static void claim_stuck_nodes(struct wait_graph *graph, const struct waiters *waiters, bool proven)
{
    const enum finding_kind kind = proven ? FINDING_DEADLOCK : FINDING_PROBABLE_DEADLOCK;
    AUTO_FREE bool *is_free = find_free_nodes(graph, waiters, proven);
    AUTO_FREE bool *visited = ALLOCATE(bool, graph->node_count);
    /* A stuck node's successor is stuck, so every path from one ends in a cycle. */
    for (size_t start = 0; start < graph->node_count; start++) {
        if (is_free[start])
            continue;
        size_t end = start;
        for (; !visited[end]; end = graph->nodes[end].edge.next)
            visited[end] = true;
        if (graph->nodes[end].finding == NOT_FOUND)
            claim_path(graph, end, wait_graph_finding(graph, kind, ROOT_CYCLE, NULL, 0), true,
                       proven);
        claim_path(graph, start, graph->nodes[end].finding, false, proven);
    }
}

void find_cycles(struct wait_graph *graph)
{
    const struct waiters waiters = list_waiters(graph);
    claim_stuck_nodes(graph, &waiters, true);
    claim_stuck_nodes(graph, &waiters, false);
    free(waiters.first);
    free(waiters.links);
}
