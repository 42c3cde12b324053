#include "core/write/moment.h"

#include "core/write/copy.h"
#include "core/write/idleness.h"
#include "core/write/mappings.h"
#include "core/write/plan.h"
#include "core/write/precopy.h"
#include "core/write/step.h"
#include "core/write/target.h"
#include "core/write/threads.h"
#include "core/write/tracer.h"

/* While some thread may yet be held, the copy breaks off this often to look at it, but spends no
 * more than a share of its time on that. */
#define WATCH_PERIOD (4 * MILLISECOND)
enum { COPY_TIME_FOR_WATCH_TIME = 10 };
enum { COPY_ATTEMPTS = 3 };

static void plan_copy(struct core_job *job)
{
    if (!mappings_refresh(job) || !plan_make(job))
        return;
    if (job->precopy)
        precopy_expire(job);
    copy_prepare(job);
}

/* Returns false if the job has failed. Otherwise the copy is done, or was given up since the
 * threads that ran are held by now, so that a new one can be of one moment. */
static bool copy_and_watch(struct holding *holding, bool may_give_up)
{
    struct core_job *job = job_of(holding);
    int64_t turn = WATCH_PERIOD;
    while (copy_go_on(job, holding_is_open(holding) ? deadline_after(turn) : NO_DEADLINE) &&
           !copy_is_done(job)) {
        const int64_t start = clock_now();
        holding_watch(holding);
        if (may_give_up && copy_is_cheap_to_repeat(job) && threads_have_settled(holding))
            break;
        turn = (int64_t)max_u64(WATCH_PERIOD,
                                (uint64_t)(clock_now() - start) * COPY_TIME_FOR_WATCH_TIME);
    }
    return !job->failed;
}

static bool fail_without_threads(struct core_job *job)
{
    threads_complete(job);
    return job_fail(job, "none of its threads could be stopped or peeked: %s",
                    job->warning_count ? job->warnings[0] : "they have exited");
}

static bool copy_moment(struct holding *holding, bool may_give_up)
{
    struct core_job *job = job_of(holding);
    job->time = clock_wall();
    const struct hold *held = threads_record(holding);
    if (held)
        job->remote.tid = held->tid;
    if ((!held && !target_find_reader(job)) || !target_check_unchanged(job, holding->remote, held))
        return false;
    if (job->thread_count == 0)
        return fail_without_threads(job);
    return step_run(job, plan_copy, 1, CORE_PATIENCE) && copy_and_watch(holding, may_give_up) &&
           (held || target_find_reader(job)) && target_check_unchanged(job, holding->remote, held);
}

static bool while_held(struct holding *holding)
{
    struct core_job *job = job_of(holding);
    if (job->precopy) {
        job->precopy->target_runs = false;
        job->precopy->hold_time = clock_now();
        idleness_judge(job->precopy, holding);
    }
    for (int attempt = 1;; attempt++) {
        if (!copy_moment(holding, attempt < COPY_ATTEMPTS))
            return false;
        const bool may_do_better = threads_check(holding) == SOME_RAN_AND_REST &&
                                   attempt < COPY_ATTEMPTS && copy_is_cheap_to_repeat(job);
        if (copy_is_done(job) && !may_do_better)
            return true;
        if (!step_run(job, copy_discard, 1, CORE_PATIENCE))
            return false;
        holding_settle(holding);
    }
}

bool moment_copy(struct core_job *job)
{
    return tracer_run(job, while_held);
}
