#include "analysis/passes.h"

static bool any_holder(const struct wait_edge *edge, size_t holder)
{
    (void)edge, (void)holder;
    return true;
}

static bool *find_free_nodes(const struct wait_graph *graph, bool doubts_set_free)
{
    bool *is_free = ALLOCATE(bool, graph->node_count);
    for (size_t i = 0; i < graph->node_count; i++) {
        const struct wait_edge *edge = &graph->nodes[i].edge;
        is_free[i] = edge->next == NOT_FOUND || (doubts_set_free && edge->doubts);
    }
    wait_graph_spread(graph, is_free, any_holder);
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

static void claim_stuck_nodes(struct wait_graph *graph, bool proven)
{
    const enum finding_kind kind = proven ? FINDING_DEADLOCK : FINDING_PROBABLE_DEADLOCK;
    AUTO_FREE bool *is_free = find_free_nodes(graph, proven);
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
    claim_stuck_nodes(graph, true);
    claim_stuck_nodes(graph, false);
}
