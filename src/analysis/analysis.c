#include "analysis/analysis.h"

#include "analysis/edges.h"
#include "analysis/passes.h"

void analysis_want_symbols(struct snapshot *snapshot)
{
    for (size_t p = 0; p < snapshot->process_count; p++) {
        const struct process *process = &snapshot->processes[p];
        if (process->left_unnamed)
            continue;
        for (size_t i = 0; !process->hidden && i < process->thread_count; i++)
            if (!process->threads[i].hidden)
                lock_want_symbol(snapshot, process, &process->threads[i].wait);
        for (size_t i = 0; i < process->tasks.count; i++) {
            const struct task_group *group = &process->tasks.groups[i];
            for (size_t m = 0; m < group->member_count; m++)
                if (group->members[m].wait)
                    lock_want_symbol(snapshot, process, group->members[m].wait);
        }
    }
}

static int compare_findings(const void *a, const void *b)
{
    const struct finding *left = a, *right = b;
    if (left->kind != right->kind)
        return compare_u64(left->kind, right->kind);
    if (left->kind != FINDING_DEADLOCK && left->waiter_count != right->waiter_count)
        return compare_u64(right->waiter_count, left->waiter_count);
    return compare_actors(left->causes, right->causes);
}

/* The trial that lists suspects must judge exactly as the final analysis does, or the wrong waits
 * would be watched. The caller ends the graph. */
static void judge_waits(struct wait_graph *graph, struct snapshot *snapshot)
{
    wait_graph_init(graph, snapshot);
    add_edges(graph);
    find_cycles(graph);
    find_roots(graph);
    judge_motion(graph);
}

void analysis_run(struct snapshot *snapshot)
{
    struct wait_graph graph;
    judge_waits(&graph, snapshot);
    trace_chains(&graph);
    wait_graph_deinit(&graph);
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
    if (!any_held)
        return false;
    struct wait_graph graph;
    wait_graph_init(&graph, snapshot);
    add_edges(&graph);
    find_cycles(&graph);
    for (const struct wait_node *node = graph.nodes; node && node < graph.nodes + graph.node_count;
         node++)
        suspect |= node->finding != NOT_FOUND && !node_is_process(node) &&
                   wait_is_for_process(node->actor.wait);
    wait_graph_deinit(&graph);
    snapshot_clear_analysis(snapshot);
    return suspect;
}

struct suspects analysis_list_suspects(struct snapshot *snapshot)
{
    struct wait_graph graph;
    judge_waits(&graph, snapshot);
    const struct suspects suspects = list_suspects(&graph);
    wait_graph_deinit(&graph);
    snapshot_clear_analysis(snapshot);
    return suspects;
}
