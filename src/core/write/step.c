#include "core/write/step.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/io.h"
#include "base/pool.h"
#include "core/write/size_text.h"

#define PROGRESS_PERIOD (100 * MILLISECOND)

struct guarded_step {
    struct pool_job pool_job;
    struct core_job *job;
    void (*step)(struct core_job *job);
};

static void run_step(struct pool_job *pool_job, size_t unused)
{
    (void)unused;
    const struct guarded_step *guarded = CONTAINER_OF(pool_job, struct guarded_step, pool_job);
    guarded->step(guarded->job);
}

static void show_progress(const struct core_job *job)
{
    const uint64_t copied = job->copied;
    char line[96];
    snprintf(line, sizeof line, "Saving process %" PRId32 ": %s of %s", job->request.pid,
             size_in_words(copied).text, size_in_words(max_u64(copied, job->expected)).text);
    progress_show(line);
}

/* Failing the job makes the threads that are not stuck return by themselves. */
static void check_step(struct pool_job *pool_job)
{
    struct guarded_step *guarded = CONTAINER_OF(pool_job, struct guarded_step, pool_job);
    struct core_job *job = guarded->job;
    if (job_may_go_on(job) && pool_job->abandoned) {
        if (job->writers)
            job_fail_stalled(job);
        else
            job_fail(job, "its memory does not answer: its mmap lock is held, or a page cannot be "
                          "brought in");
    }
    if (job->copied && deadline_passed(job->next_progress)) {
        show_progress(job);
        job->next_progress = deadline_after(PROGRESS_PERIOD);
        job->progress_shown = true;
    }
}

bool step_run(struct core_job *job, void (*step)(struct core_job *), size_t threads,
              int64_t patience)
{
    struct guarded_step guarded = {.pool_job = {.run = run_step,
                                                .most_threads = threads,
                                                .patience = patience,
                                                .tick = check_step},
                                   .job = job,
                                   .step = step};
    if (!job_may_go_on(job))
        return false;
    if (!job->copied)
        job->next_progress = deadline_after(PROGRESS_PERIOD);
    /* A step that has ended in time has done its work, even if the deadline has come since. */
    if (!pool_run(&guarded.pool_job, threads, job->request.deadline) || guarded.pool_job.abandoned)
        check_step(&guarded.pool_job);
    job->abandoned |= guarded.pool_job.abandoned;
    return !job->failed;
}

void step_end_progress(const struct core_job *job)
{
    if (job->progress_shown)
        progress_show("");
}
