#include "analysis/deadlocks.h"

static bool *find_free_nodes(const struct wait_graph *graph, bool doubts_set_free)
{
    bool *is_free = ALLOCATE(bool, graph->node_count);
    AUTO_FREE size_t *pending = ALLOCATE(size_t, graph->node_count);
    size_t count = 0;
    for (size_t i = 0; i < graph->node_count; i++)
        if ((is_free[i] =
                 graph->nodes[i].next == NOT_FOUND || (doubts_set_free && graph->nodes[i].doubts)))
            pending[count++] = i;
    while (count) {
        for (size_t edge = graph->nodes[pending[--count]].first_edge; edge != NOT_FOUND;
             edge = graph->edges[edge].next_edge) {
            const size_t waiter = graph->edges[edge].from;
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
    struct finding *finding = &graph->known->snapshot->findings[index];
    for (size_t node = start; graph->nodes[node].finding == NOT_FOUND;
         node = graph->nodes[node].next) {
        struct thread *thread = wait_graph_thread(graph, node);
        wait_graph_claim(graph, node, index, is_cycle);
        if (finding->kind == FINDING_PROBABLE_DEADLOCK)
            finding->doubts |= graph->nodes[node].doubts;
        if (thread && proven) {
            thread->diagnosis.deadlocked = is_cycle;
            thread->diagnosis.behind_deadlock = !is_cycle;
        }
    }
}

static void claim_stuck_nodes(struct wait_graph *graph, bool proven)
{
    AUTO_FREE bool *is_free = find_free_nodes(graph, proven);
    AUTO_FREE bool *visited = ALLOCATE(bool, graph->node_count);
    /* A stuck node's successor is stuck, so every path from one ends in a cycle. */
    for (size_t start = 0; start < graph->node_count; start++) {
        if (is_free[start])
            continue;
        size_t end = start;
        for (; !visited[end]; end = graph->nodes[end].next)
            visited[end] = true;
        if (graph->nodes[end].finding == NOT_FOUND)
            claim_path(graph, end,
                       wait_graph_add_finding(graph,
                                              proven ? FINDING_DEADLOCK : FINDING_PROBABLE_DEADLOCK,
                                              ROOT_CYCLE),
                       true, proven);
        claim_path(graph, start, graph->nodes[end].finding, false, proven);
    }
}

void find_cycles(struct wait_graph *graph)
{
    claim_stuck_nodes(graph, true);
    claim_stuck_nodes(graph, false);
}
