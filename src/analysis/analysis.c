#include "analysis/analysis.h"

#include "analysis/chains.h"
#include "analysis/deadlocks.h"
#include "analysis/locks.h"
#include "analysis/roots.h"

void analysis_want_symbols(struct snapshot *snapshot)
{
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; (thread = snapshot_next_thread(snapshot, &ref));)
        if (wait_kind(&thread->wait) == CALL_FUTEX)
            lock_want_symbol(snapshot, &snapshot->processes[ref.process], &thread->wait.lock);
}

static int compare_findings(const void *a, const void *b)
{
    const struct finding *left = a, *right = b;
    if (left->kind != right->kind)
        return compare_u64(left->kind, right->kind);
    if (left->kind != FINDING_DEADLOCK && left->waiter_count != right->waiter_count)
        return compare_u64(right->waiter_count, left->waiter_count);
    return compare_thread_refs(left->causes, right->causes);
}

static void analyse(struct snapshot *snapshot, bool only_cycles)
{
    struct snapshot_index known;
    struct wait_graph graph;
    snapshot_index_init(&known, snapshot);
    wait_graph_init(&graph, &known);
    find_cycles(&graph);
    if (!only_cycles) {
        find_roots(&graph);
        trace_chains(&graph);
    }
    wait_graph_deinit(&graph);
    snapshot_index_deinit(&known);
}

void analysis_run(struct snapshot *snapshot)
{
    analyse(snapshot, false);
    size_t kept = 0;
    for (size_t i = 0; i < snapshot->finding_count; i++)
        if (snapshot->findings[i].cause_count)
            snapshot->findings[kept++] = snapshot->findings[i];
        else
            free(snapshot->findings[i].waiters);
    snapshot->finding_count = kept;
    SORT(snapshot->findings, snapshot->finding_count, compare_findings);
}

bool analysis_suspects_descriptors(struct snapshot *snapshot)
{
    bool any_held = false, suspect = false;
    for (size_t i = 0; i < snapshot->process_count; i++)
        any_held |= snapshot->processes[i].channel_count > 0;
    if (!any_held || snapshot->process_count < 2)
        return false;
    analyse(snapshot, true);
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; (thread = snapshot_next_thread(snapshot, &ref));)
        suspect |= (thread->diagnosis.is_cause || thread->diagnosis.is_waiter) &&
                   wait_is_for_process(&thread->wait);
    snapshot_clear_analysis(snapshot);
    return suspect;
}
