#include "core/write/tracer.h"

#include <string.h>

#include "base/own_filter.h"
#include "capture/stop_rules.h"

struct tracer {
    struct pool_job pool_job;
    struct core_job *job;
    bool has_begun, has_ended;
};

void tracer_prepare(struct core_job *job)
{
    if (!job->request.stops_all && own_filter_allows(RISK_PERF))
        job->capture.unused_event = perf_event_open_unused();
}

static bool admits(const struct holding *holding, struct thread *thread, struct proc_stat *stat)
{
    const struct process *process = holding->remote->process;
    if (!proc_read_stat(holding->remote->folder, thread->tid, stat))
        return false;
    thread->capture.spared = SPARED_NOT;
    if (thread->tracer || thread->frozen || thread->capture.obstacle == OBSTACLE_KERNEL_ONLY ||
        stat->is_kernel_helper || !strchr("RSDT", stat->state) ||
        stat->start_stack != process->space.first_frame || live_process(process)->memory_stuck)
        return false;
    return holding->forces || stat->state == 'T' || !spare_if_sandboxed(holding->remote, thread);
}

static void start_tracer(struct pool_job *pool_job, size_t unused)
{
    (void)unused;
    struct tracer *tracer = CONTAINER_OF(pool_job, struct tracer, pool_job);
    struct core_job *job = tracer->job;
    /* The pool runs a job again if it got stuck, but the first run may still hold threads. */
    if (tracer->has_begun)
        return;
    tracer->has_begun = true;
    AUTO_REMOTE struct remote remote;
    job->holding.remote = &remote;
    if (remote_reopen(&remote, job->process))
        holding_run(&job->holding);
    else
        job_fail_exited(job);
    tracer->has_ended = true;
}

bool tracer_run(struct core_job *job, bool (*action)(struct holding *holding))
{
    struct tracer tracer = {.pool_job.run = start_tracer, .job = job};
    job->holding = (struct holding){.forces = job->request.stops_all,
                                    .has_perf = job->capture.unused_event >= 0,
                                    .admits = admits,
                                    .action = action};
    pool_run(&tracer.pool_job, 1, job->request.deadline);
    job->held_until_exit = !tracer.has_ended && job->holding.count;
    job->pause_us += job->holding.pause_us;
    for (size_t i = 0; i < job->holding.count; i++)
        if (job->process->threads[i].capture.call_disturbed)
            job_warn_of_thread(job, job->process->threads[i].tid,
                               "had a system call cut short by the stop");
    holding_deinit(&job->holding);
    return job_may_go_on(job) &&
           (job->holding.succeeded || job_fail(job, "its /proc files or its memory do not answer"));
}
