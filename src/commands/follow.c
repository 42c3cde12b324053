#include "commands/follow.h"

#include "relations/relations.h"
#include "relations/strangers.h"

enum { MOST_HOPS = 16, FOLLOW_PERCENT = 40 };

void follow_add(struct snapshot *snapshot, const struct id_list *pids, size_t first)
{
    for (size_t i = first; i < pids->count; i++) {
        bool listed = false;
        for (size_t p = 0; !listed && p < snapshot->process_count; p++)
            listed = snapshot->processes[p].pid == pids->ids[i];
        if (!listed)
            PUSH(snapshot->processes, snapshot->process_count)->pid = pids->ids[i];
    }
}

/* Each hop only peeks, so that no thread is disturbed before the dump itself. */
static bool find_next_hop(struct snapshot *scout, const struct thread_filter *filter,
                          struct id_list *found, struct deadline deadline)
{
    const struct capture_options options = {
        .stop = STOP_ALL, .filter = *filter, .peek_first = true, .following = true};
    struct capture capture;
    capture_init(&capture, scout, &options);
    const bool whole = capture_processes(&capture, deadline) &&
                       relations_capture(scout, &options, deadline) &&
                       strangers_find_awaited(scout, found, deadline);
    snapshot_deinit(scout);
    capture_deinit(&capture);
    return whole;
}

struct id_list follow_waits(struct run *run)
{
    const struct deadline deadline = deadline_share(run->deadline, FOLLOW_PERCENT);
    struct snapshot scout = {0};
    struct id_list found = {0};
    for (size_t i = 0; i < run->snapshot.process_count; i++)
        PUSH(scout.processes, scout.process_count)->pid = run->snapshot.processes[i].pid;
    bool whole = true;
    for (size_t hop = 0; whole && hop < MOST_HOPS && scout.process_count; hop++) {
        const size_t known = found.count;
        whole =
            find_next_hop(&scout, hop ? &(struct thread_filter){0} : &run->options->capture.filter,
                          &found, deadline);
        scout = (struct snapshot){0};
        follow_add(&scout, &found, known);
    }
    if (scout.process_count || found.count == LIMIT_FOLLOWED)
        complain("warning: --follow stopped early, after %zu processes", found.count);
    snapshot_deinit(&scout);
    run_end_stage(run, STAGE_CAPTURE, whole);
    return found;
}
