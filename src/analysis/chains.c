#include "analysis/passes.h"

#include "analysis/culprits.h"
#include "analysis/idle.h"

struct chains {
    struct wait_graph *graph;
    size_t *end;       /* for each node */
    size_t *last_link; /* for each node: the last thread or task before that end */
    bool *is_session;  /* for each node: it keeps a wanted lock on behalf of a client */
    struct table finding_by_unseen;
    struct idle_judge idle;
};

static size_t step(const struct chains *chains, size_t index)
{
    const struct wait_graph *graph = chains->graph;
    const struct wait_node *node = &graph->nodes[index];
    if (node->finding != NOT_FOUND || node->edge.lead == NOT_FOUND || node->may_move)
        return NOT_FOUND;
    const struct wait_node *lead = &graph->nodes[node->edge.lead];
    if (node_is_process(node) || !node_is_process(lead) || lead->finding != NOT_FOUND ||
        edge_is_owed(&node->edge))
        return node->edge.lead;
    if (chains->is_session[index])
        return NOT_FOUND;
    /* Nothing tells which of several threads owes an answer, or who of two readers should speak. */
    const size_t only_thread = lead->edge.lead, own = graph->process_node[node->actor.ref.process];
    return only_thread == NOT_FOUND || graph->nodes[only_thread].edge.lead == own ? NOT_FOUND
                                                                                  : node->edge.lead;
}

/* A loop that is no deadlock, such as one with a timeout, ends at a member that is not itself
 * blocked, if it has one. Returns how much of the path leads there. */
static size_t cut_loop(const struct wait_graph *graph, const size_t *path, size_t length,
                       size_t entry)
{
    for (size_t i = length; i-- > 0;) {
        const struct wait_node *node = &graph->nodes[path[i]];
        if (node->edge.kind != RESOURCE_THREAD && !edge_is_owed(&node->edge))
            return i + 1;
        if (path[i] == entry)
            break;
    }
    return length;
}

static void find_ends(struct chains *chains)
{
    const struct wait_graph *graph = chains->graph;
    AUTO_FREE size_t *path = ALLOCATE(size_t, graph->node_count);
    AUTO_FREE bool *seen = ALLOCATE(bool, graph->node_count);
    for (size_t start = 0; start < graph->node_count; start++) {
        const struct wait_node *node = &graph->nodes[start];
        chains->end[start] = chains->last_link[start] = NOT_FOUND;
        if (node->edge.kind == RESOURCE_LOCK && node->edge.lead != NOT_FOUND)
            chains->is_session[node->edge.lead] |= node->actor.wait->lock.is_for_session;
    }
    for (size_t start = 0; start < graph->node_count; start++) {
        size_t length = 0, node = start;
        for (; node != NOT_FOUND && !seen[node]; node = step(chains, node)) {
            seen[node] = true;
            path[length++] = node;
        }
        const bool loops = length && node != NOT_FOUND && chains->end[node] == NOT_FOUND;
        for (const size_t kept = loops ? cut_loop(graph, path, length, node) : length;
             length > kept;)
            seen[path[--length]] = false;
        if (length && (node == NOT_FOUND || loops)) {
            node = path[--length];
            chains->end[node] = node;
        }
        for (; length; node = path[length]) {
            const size_t link = path[--length];
            chains->end[link] = chains->end[node];
            chains->last_link[link] = chains->last_link[node] != NOT_FOUND ? chains->last_link[node]
                                      : node_is_process(&graph->nodes[link]) ? NOT_FOUND
                                                                             : link;
        }
    }
}

static bool is_blocked(struct chains *chains, const struct wait_node *node)
{
    return edge_is_owed(&node->edge) && node->present && node->waited_ms >= LONG_WAIT_MS &&
           !node->may_move && !idle_explains_wait(&chains->idle, node);
}

/* All who wait for one thing that is not in the dump are the causes of one finding. */
static void blame_unseen(struct chains *chains, size_t cause, struct wait_node *end)
{
    struct wait_graph *graph = chains->graph;
    if (graph->nodes[cause].finding != NOT_FOUND)
        return;
    end->finding =
        wait_graph_finding(graph, FINDING_BLOCKED, ROOT_UNSEEN, &chains->finding_by_unseen,
                           graph->nodes[cause].edge.resource);
    wait_graph_claim(graph, cause, end->finding, true);
}

static void blame_end(struct chains *chains, size_t blocked)
{
    struct wait_graph *graph = chains->graph;
    const size_t index = chains->end[blocked], last_link = chains->last_link[blocked];
    struct wait_node *end = &graph->nodes[index];
    const bool is_process = node_is_process(end);
    /* A process is never itself a cause, so one without threads is as good as unseen. */
    const bool is_empty = is_process && !end->actor.process->thread_count;
    if (is_empty || (is_blocked(chains, end) && end->edge.lead == NOT_FOUND)) {
        blame_unseen(chains, is_empty ? last_link : index, end);
        return;
    }
    const enum finding_root root = is_process ? ROOT_PROCESS : ROOT_THREADS;
    wait_graph_claim(graph, index, wait_graph_finding(graph, FINDING_BLOCKED, root, NULL, 0), true);
    struct finding *finding = &graph->snapshot->findings[end->finding];
    if (is_process)
        culprits_choose(graph, end, finding);
    if (last_link != NOT_FOUND)
        finding->witness = graph->nodes[last_link].actor;
}

static void note_time(struct finding *finding, uint64_t waited)
{
    if (finding->kind != FINDING_BLOCKED)
        return;
    finding->shortest_ms = finding->longest_ms ? min_u64(finding->shortest_ms, waited) : waited;
    finding->longest_ms = max_u64(finding->longest_ms, waited);
}

static void claim_waiters(struct wait_graph *graph, const size_t *ends)
{
    for (size_t node = 0; node < graph->node_count; node++) {
        const size_t finding = graph->nodes[ends[node]].finding;
        if (finding == NOT_FOUND || graph->nodes[node].finding != NOT_FOUND ||
            !graph->nodes[node].present)
            continue;
        wait_graph_claim(graph, node, finding, false);
        if (graph->snapshot->findings[finding].kind == FINDING_BLOCKED)
            graph->snapshot->findings[finding].doubts |=
                graph->nodes[node].edge.doubts & DOUBT_CLAIMED;
    }
}

void trace_chains(struct wait_graph *graph)
{
    AUTO_FREE size_t *ends = ALLOCATE(size_t, graph->node_count);
    AUTO_FREE size_t *last_links = ALLOCATE(size_t, graph->node_count);
    AUTO_FREE bool *is_session = ALLOCATE(bool, graph->node_count);
    struct chains chains = {
        .graph = graph, .end = ends, .last_link = last_links, .is_session = is_session};
    idle_judge_init(&chains.idle, graph);
    find_ends(&chains);
    for (size_t i = 0; i < graph->node_count; i++) {
        const struct wait_node *node = &graph->nodes[i], *end = &graph->nodes[ends[i]];
        if (!is_blocked(&chains, node) || (end == node && node->edge.lead != NOT_FOUND))
            continue;
        if (end->finding == NOT_FOUND)
            blame_end(&chains, i);
        if (end->finding != NOT_FOUND)
            note_time(&graph->snapshot->findings[end->finding], node->waited_ms);
    }
    claim_waiters(graph, ends);
    /* Chains now end at the clients that were found. */
    if (find_unanswered(graph)) {
        find_ends(&chains);
        claim_waiters(graph, ends);
    }
    table_deinit(&chains.finding_by_unseen);
    idle_judge_deinit(&chains.idle);
}
