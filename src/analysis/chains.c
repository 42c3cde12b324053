#include "analysis/chains.h"

#include "analysis/idle.h"

struct chains {
    struct wait_graph *graph;
    size_t *end;       /* for each node */
    size_t *last_link; /* for each node: the last thread before that end */
    struct table finding_by_unseen;
    struct idle_judge idle;
};

static bool waits_for_room(const struct wait *wait)
{
    bool any = false;
    for (size_t i = 0; i < wait->endpoint_count; i++) {
        const struct endpoint *endpoint = &wait->endpoints[i];
        /* A socket that is still connecting has nothing to send. */
        any |= endpoint->channel.writes && !endpoint->reads &&
               endpoint->channel.kind != CHANNEL_NONE &&
               (!endpoint->is_tcp || endpoint->has_unsent);
        if (endpoint->listens)
            return false;
    }
    return any;
}

static bool waits_for_lock_or_room(const struct thread *thread)
{
    return lock_has_holder(&thread->diagnosis.lock) || wait_is_for_file_lock(&thread->wait) ||
           waits_for_room(&thread->wait);
}

static size_t step(const struct wait_graph *graph, size_t node)
{
    const size_t lead = graph->nodes[node].lead;
    if (graph->nodes[node].finding != NOT_FOUND || lead == NOT_FOUND)
        return NOT_FOUND;
    if (!wait_graph_thread(graph, node) || wait_graph_thread(graph, lead) ||
        graph->nodes[lead].finding != NOT_FOUND ||
        waits_for_lock_or_room(wait_graph_thread(graph, node)))
        return lead;
    /* Nothing tells which of several threads owes an answer, or who of two readers should speak. */
    const size_t only_thread = graph->nodes[lead].lead;
    return only_thread == NOT_FOUND || graph->nodes[only_thread].lead ==
                                           graph->first_node[graph->nodes[node].ref.process]
               ? NOT_FOUND
               : lead;
}

/* A loop that is no deadlock, such as one with a timeout, ends at a thread that is not itself
 * blocked, if it has one. Returns how much of the path leads there. */
static size_t cut_loop(const struct wait_graph *graph, const size_t *path, size_t length,
                       size_t entry)
{
    for (size_t i = length; i-- > 0;) {
        const struct thread *thread = wait_graph_thread(graph, path[i]);
        if (thread && !waits_for_lock_or_room(thread))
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
    for (size_t start = 0; start < graph->node_count; start++)
        chains->end[start] = chains->last_link[start] = NOT_FOUND;
    for (size_t start = 0; start < graph->node_count; start++) {
        size_t length = 0, node = start;
        for (; node != NOT_FOUND && !seen[node]; node = step(graph, node)) {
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
                                      : wait_graph_thread(graph, link)     ? link
                                                                           : NOT_FOUND;
        }
    }
}

static bool is_blocked(struct chains *chains, size_t node)
{
    const struct wait_graph *graph = chains->graph;
    const struct thread *thread = wait_graph_thread(graph, node);
    return thread && graph->nodes[node].present && graph->nodes[node].waited_ms >= LONG_WAIT_MS &&
           waits_for_lock_or_room(thread) && !idle_explains_wait(&chains->idle, node);
}

/* Threads that wait for one thing which is not in the dump are the causes of one finding. */
static size_t finding_for_unseen(struct chains *chains, size_t node)
{
    const struct wait *wait = &wait_graph_thread(chains->graph, node)->wait;
    const uint64_t key =
        wait_is_for_file_lock(wait)
            ? hash_integer(wait_graph_process(chains->graph, node)->host, wait->channel.inode)
            : hash_integer(chains->graph->nodes[node].ref.process,
                           wait->lock.address ^ wait->channel.inode);
    if (table_find(&chains->finding_by_unseen, key) == NOT_FOUND)
        table_add(&chains->finding_by_unseen, key,
                  wait_graph_add_finding(chains->graph, FINDING_BLOCKED, ROOT_UNSEEN));
    return table_find(&chains->finding_by_unseen, key);
}

static void blame_end(struct chains *chains, size_t blocked)
{
    struct wait_graph *graph = chains->graph;
    const size_t end = chains->end[blocked];
    const bool is_process = !wait_graph_thread(graph, end);
    /* The cause of a finding is always a thread, so a process without any leaves it unseen. */
    const bool is_empty = is_process && !wait_graph_process(graph, end)->thread_count;
    if (is_empty || (is_blocked(chains, end) && graph->nodes[end].lead == NOT_FOUND)) {
        const size_t cause = is_empty ? chains->last_link[blocked] : end;
        if (graph->nodes[cause].finding == NOT_FOUND)
            wait_graph_claim(graph, cause,
                             graph->nodes[end].finding = finding_for_unseen(chains, cause), true);
        return;
    }
    const size_t index =
        wait_graph_add_finding(graph, FINDING_BLOCKED, is_process ? ROOT_PROCESS : ROOT_THREADS);
    wait_graph_claim(graph, end, index, true);
    for (size_t node = end + 1; is_process && node < wait_graph_process_end(graph, end); node++)
        if (graph->nodes[node].present)
            *PUSH(graph->known->snapshot->findings[index].causes,
                  graph->known->snapshot->findings[index].cause_count) = graph->nodes[node].ref;
    struct finding *finding = &graph->known->snapshot->findings[index];
    finding->has_witness = chains->last_link[blocked] != NOT_FOUND;
    finding->witness = graph->nodes[finding->has_witness ? chains->last_link[blocked] : end].ref;
}

static void note_time(struct finding *finding, uint64_t waited)
{
    if (finding->kind != FINDING_BLOCKED)
        return;
    finding->shortest_ms = finding->longest_ms ? min_u64(finding->shortest_ms, waited) : waited;
    finding->longest_ms = max_u64(finding->longest_ms, waited);
}

void trace_chains(struct wait_graph *graph)
{
    AUTO_FREE size_t *ends = ALLOCATE(size_t, graph->node_count);
    AUTO_FREE size_t *last_links = ALLOCATE(size_t, graph->node_count);
    struct chains chains = {.graph = graph, .end = ends, .last_link = last_links};
    idle_judge_init(&chains.idle, graph);
    find_ends(&chains);
    for (size_t node = 0; node < graph->node_count; node++) {
        if (!is_blocked(&chains, node) ||
            (ends[node] == node && graph->nodes[node].lead != NOT_FOUND))
            continue;
        if (graph->nodes[ends[node]].finding == NOT_FOUND)
            blame_end(&chains, node);
        if (graph->nodes[ends[node]].finding != NOT_FOUND)
            note_time(&graph->known->snapshot->findings[graph->nodes[ends[node]].finding],
                      graph->nodes[node].waited_ms);
    }
    for (size_t node = 0; node < graph->node_count; node++) {
        const size_t finding = graph->nodes[ends[node]].finding;
        if (finding != NOT_FOUND && graph->nodes[node].finding == NOT_FOUND &&
            graph->nodes[node].present)
            wait_graph_claim(graph, node, finding, false);
    }
    table_deinit(&chains.finding_by_unseen);
    idle_judge_deinit(&chains.idle);
}
