#include "analysis/wait_graph.h"

#include "analysis/history.h"
#include "analysis/locks.h"
#include "analysis/peers.h"

static size_t node_of(const struct wait_graph *graph, struct thread_ref ref)
{
    return graph->first_node[ref.process] + 1 + ref.thread;
}

static void add_edge(struct wait_graph *graph, size_t from, size_t to)
{
    *PUSH(graph->edges, graph->edge_count) = (struct wait_edge){from, graph->nodes[to].first_edge};
    graph->nodes[to].first_edge = graph->edge_count - 1;
}

static bool is_stuck_in_wait(const struct snapshot *snapshot, struct thread_ref ref)
{
    const struct thread *thread = snapshot_thread(snapshot, ref);
    return thread->wait.confirmed &&
           (thread->wait.lock.wakes_often ||
            !history_ran_lately(snapshot, &snapshot->processes[ref.process], thread));
}

static void link_lock(struct wait_graph *graph, struct thread_ref ref, const struct thread *thread)
{
    struct wait_node *node = &graph->nodes[node_of(graph, ref)];
    lock_diagnose(graph->known, ref);
    /* The runtime keeps waking such a waiter, so only the holder's own sleep can give the time. */
    if (thread->wait.lock.wakes_often)
        node->waited_ms = 0;
    if (thread->diagnosis.owner_status != OWNER_FOUND)
        return;
    node->lead = node_of(graph, thread->diagnosis.owner);
    if (thread->wait.lock.wakes_often)
        node->waited_ms = history_asleep_ms(graph->known->snapshot, thread->diagnosis.owner);
    if (is_stuck_in_wait(graph->known->snapshot, ref) && !wait_lock_is_timed(&thread->wait)) {
        add_edge(graph, node_of(graph, ref), node->lead);
        node->next = node->lead;
    }
}

static bool uses_tcp(const struct wait *wait)
{
    for (size_t i = 0; i < wait->endpoint_count; i++)
        if (wait->endpoints[i].is_tcp)
            return true;
    return false;
}

/* A wait on the process's own descriptors alone gets no successor, and so is free: it is as likely
 * to be for a signal handler. */
static void link_peers(struct wait_graph *graph, struct thread_ref ref, const struct thread *thread,
                       bool any_cut)
{
    struct wait_node *node = &graph->nodes[node_of(graph, ref)];
    const struct wait *wait = &thread->wait;
    const struct peers peers = peers_diagnose(graph->known, ref);
    if (peers.sole != NO_PROCESS)
        node->lead = graph->first_node[peers.sole];
    /* A packet may still be on its way to a thread that has only just begun to wait. */
    const bool early = uses_tcp(wait) && node->waited_ms < LONG_WAIT_MS;
    const bool closed = !peers.open_ended && !wait->timed &&
                        is_stuck_in_wait(graph->known->snapshot, ref) &&
                        !(early && thread->sleep_known);
    node->doubts = wait->doubts | (early ? DOUBT_IN_FLIGHT : 0U) |
                   (any_cut && !wait_is_for_child(wait) ? DOUBT_UNLISTED : 0U);
    for (size_t i = 0; closed && i < peers.count; i++) {
        add_edge(graph, node_of(graph, ref), graph->first_node[peers.processes[i]]);
        if (peers.processes[i] != ref.process &&
            (node->next == NOT_FOUND || peers.processes[i] == peers.sole))
            node->next = graph->first_node[peers.processes[i]];
    }
    free(peers.processes);
}

static bool leads_out(const struct wait_graph *graph, size_t index)
{
    const struct wait_node *node = &graph->nodes[index];
    return node->next != NOT_FOUND && graph->nodes[node->next].ref.process != node->ref.process;
}

/* A process waits for all of its threads, so that any one that is free makes it free. */
static void link_process(struct wait_graph *graph, size_t index)
{
    struct wait_node *process = &graph->nodes[index];
    size_t present = 0;
    for (size_t thread = index + 1; thread < wait_graph_process_end(graph, index); thread++) {
        if (!graph->nodes[thread].present)
            continue;
        process->lead = present++ ? NOT_FOUND : thread;
        if (wait_graph_process(graph, index)->status != PROCESS_OK)
            continue;
        add_edge(graph, index, thread);
        if (process->next == NOT_FOUND ||
            (leads_out(graph, thread) && !leads_out(graph, process->next)))
            process->next = thread;
    }
}

static void add_nodes(struct wait_graph *graph)
{
    const struct snapshot *snapshot = graph->known->snapshot;
    for (uint32_t i = 0; i < snapshot->process_count; i++) {
        graph->first_node[i] = graph->node_count;
        for (uint32_t j = 0; j <= snapshot->processes[i].thread_count; j++)
            *PUSH(graph->nodes, graph->node_count) = (struct wait_node){
                .ref = {i, j ? j - 1 : WHOLE_PROCESS},
                .present = j == 0,
                .lead = NOT_FOUND,
                .next = NOT_FOUND,
                .first_edge = NOT_FOUND,
                .finding = NOT_FOUND,
            };
    }
    for (size_t i = 0; i < graph->known->thread_count; i++) {
        const struct thread_ref ref = graph->known->threads[i];
        graph->nodes[node_of(graph, ref)].present =
            snapshot_thread(snapshot, ref)->stack.end != END_KERNEL_ONLY;
        graph->nodes[node_of(graph, ref)].waited_ms = history_asleep_ms(snapshot, ref);
    }
}

void wait_graph_init(struct wait_graph *graph, const struct snapshot_index *known)
{
    const struct snapshot *snapshot = known->snapshot;
    *graph = (struct wait_graph){known, .first_node = ALLOCATE(size_t, snapshot->process_count)};
    add_nodes(graph);
    struct table hosts_with_cut_lists = {0};
    for (size_t i = 0; i < snapshot->process_count; i++)
        if (snapshot->processes[i].channels_cut)
            table_add(&hosts_with_cut_lists, snapshot->processes[i].host, i);
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; (thread = snapshot_next_thread(snapshot, &ref));) {
        if (wait_kind(&thread->wait) == CALL_FUTEX)
            link_lock(graph, ref, thread);
        else if (wait_is_for_process(&thread->wait))
            link_peers(graph, ref, thread,
                       table_find(&hosts_with_cut_lists, snapshot->processes[ref.process].host) !=
                           NOT_FOUND);
    }
    table_deinit(&hosts_with_cut_lists);
    for (size_t i = 0; i < snapshot->process_count; i++)
        link_process(graph, graph->first_node[i]);
}

void wait_graph_deinit(struct wait_graph *graph)
{
    free(graph->first_node);
    free(graph->nodes);
    free(graph->edges);
}

size_t wait_graph_add_finding(struct wait_graph *graph, enum finding_kind kind,
                              enum finding_root root)
{
    struct snapshot *snapshot = graph->known->snapshot;
    *PUSH(snapshot->findings, snapshot->finding_count) =
        (struct finding){.kind = kind, .root = root};
    return snapshot->finding_count - 1;
}

void wait_graph_claim(struct wait_graph *graph, size_t node, size_t finding, bool is_cause)
{
    struct finding *claimant = &graph->known->snapshot->findings[finding];
    struct thread *thread = wait_graph_thread(graph, node);
    graph->nodes[node].finding = finding;
    if (!thread)
        return;
    thread->diagnosis.is_cause = is_cause;
    thread->diagnosis.is_waiter = !is_cause;
    if (is_cause)
        *PUSH(claimant->causes, claimant->cause_count) = graph->nodes[node].ref;
    else
        *PUSH(claimant->waiters, claimant->waiter_count) = graph->nodes[node].ref;
}
