#include "analysis/analysis.h"

#include "analysis/deadlocks.h"
#include "analysis/locks.h"
#include "analysis/peers.h"

void analysis_want_symbols(struct snapshot *snapshot)
{
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; (thread = snapshot_next_thread(snapshot, &ref));)
        if (wait_kind(&thread->wait) == CALL_FUTEX)
            lock_want_symbol(snapshot, &snapshot->processes[ref.process], &thread->wait.lock);
}

static void diagnose(struct wait_graph *graph, struct thread_ref ref, const struct thread *thread)
{
    const struct wait *wait = &thread->wait;
    if (wait_kind(wait) == CALL_FUTEX) {
        lock_diagnose(graph->known, ref);
        if (wait->confirmed && thread->diagnosis.owner_status == OWNER_FOUND &&
            !wait_lock_is_timed(wait))
            wait_graph_add_owner(graph, ref, thread->diagnosis.owner);
        return;
    }
    const bool only_peers = peers_diagnose(graph->known, ref);
    for (size_t i = 0; wait->confirmed && only_peers && i < thread->diagnosis.peer_count; i++)
        wait_graph_add_peer(graph, ref, thread->diagnosis.peers[i]);
}

void analysis_run(struct snapshot *snapshot)
{
    struct snapshot_index known;
    struct wait_graph graph;
    snapshot_index_init(&known, snapshot);
    wait_graph_init(&graph, &known);
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; (thread = snapshot_next_thread(snapshot, &ref));)
        if (thread->wait.in_call)
            diagnose(&graph, ref, thread);
    wait_graph_find_deadlocks(&graph);
    wait_graph_deinit(&graph);
    snapshot_index_deinit(&known);
}
