/* Runs the steps that can get stuck, and gives up on them in time. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

#include "base/io.h"
#include "base/pool.h"
#include "core/write/job.h"

#define PROGRESS_PERIOD (100 * MILLISECOND)

static atomic_bool interrupted;

void core_interrupt(void)
{
    interrupted = true;
    pool_cancel();
}

struct size_text size_in_words(uint64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes / 1024;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        amount /= 1024;
    struct size_text size;
    snprintf(size.text, sizeof size.text, "%.1f %s", amount, units[unit]);
    return size;
}

bool core_fail(struct core_job *job, const char *format, ...)
{
    pthread_mutex_lock(&job->lock);
    if (!job->failed) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(job->error.text, sizeof job->error.text, format, arguments);
        va_end(arguments);
        job->failed = true;
    }
    pthread_mutex_unlock(&job->lock);
    return false;
}

void core_warn(struct core_job *job, char *text)
{
    *PUSH(job->warnings, job->warning_count) = text;
}

void core_warn_of_thread(struct core_job *job, int32_t tid, const char *what)
{
    enum { MOST_WARNINGS = 20 };
    if (job->warning_count < MOST_WARNINGS)
        core_warn(job, text_format("LWP %" PRId32 " %s", tid, what));
    else if (job->warning_count == MOST_WARNINGS)
        core_warn(job, text_copy("further warnings about threads are left out"));
}

bool core_fail_exited(struct core_job *job)
{
    if (!job->failed)
        job->exited = true;
    return core_fail(job, "it exited during the dump");
}

bool core_fail_stalled(struct core_job *job)
{
    return core_fail(job, "writing to %s stalled for %" PRId64 " s", job->sink_name,
                     CORE_PATIENCE / SECOND);
}

bool core_may_go_on(struct core_job *job)
{
    if (interrupted)
        return core_fail(job, "interrupted by a signal");
    if (deadline_passed(job->request.deadline))
        return core_fail(job, "the deadline came before the core was whole");
    return !job->failed;
}

bool core_beat(struct core_job *job)
{
    pool_beat();
    return !job->failed;
}

struct watched_step {
    struct pool_job pool_job;
    struct core_job *job;
    void (*step)(struct core_job *job);
};

static void run_step(struct pool_job *pool_job, size_t unused)
{
    (void)unused;
    const struct watched_step *watched = CONTAINER_OF(pool_job, struct watched_step, pool_job);
    watched->step(watched->job);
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
    struct watched_step *watched = CONTAINER_OF(pool_job, struct watched_step, pool_job);
    struct core_job *job = watched->job;
    if (core_may_go_on(job) && pool_job->abandoned) {
        if (job->writers)
            core_fail_stalled(job);
        else
            core_fail(job, "its memory does not answer: its mmap lock is held, or a page cannot be "
                           "brought in");
    }
    if (job->copied && deadline_passed(job->next_progress)) {
        show_progress(job);
        job->next_progress = deadline_after(PROGRESS_PERIOD);
        job->progress_shown = true;
    }
}

bool core_watch(struct core_job *job, void (*step)(struct core_job *), size_t threads,
                int64_t patience)
{
    struct watched_step watched = {.pool_job = {.run = run_step,
                                                .most_threads = threads,
                                                .patience = patience,
                                                .tick = check_step},
                                   .job = job,
                                   .step = step};
    if (!core_may_go_on(job))
        return false;
    if (!job->copied)
        job->next_progress = deadline_after(PROGRESS_PERIOD);
    /* A step that has ended in time has done its work, even if the deadline has come since. */
    if (!pool_run(&watched.pool_job, threads, job->request.deadline) || watched.pool_job.abandoned)
        check_step(&watched.pool_job);
    job->abandoned |= watched.pool_job.abandoned;
    return !job->failed;
}
