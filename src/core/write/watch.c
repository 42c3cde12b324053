/* Runs the steps that can get stuck, and gives up on them in time. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

#include "base/io.h"
#include "base/pool.h"
#include "core/write/job.h"

#define CHECK_PERIOD (10 * MILLISECOND)
#define PROGRESS_PERIOD (100 * MILLISECOND)
#define SETTLE_TIME (200 * MILLISECOND)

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

bool core_fail_exited(struct core_job *job)
{
    if (!job->failed)
        job->exited = true;
    return core_fail(job, "it exited during the dump");
}

bool core_fail_stalled(struct core_job *job)
{
    return core_fail(job, "writing to %s stalled for %" PRId64 " s", job->file.path,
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
    job->heartbeat++;
    return !job->failed;
}

static void *run_step(void *argument)
{
    struct core_job *job = argument;
    job->step(job);
    pthread_mutex_lock(&job->lock);
    job->step_done = true;
    pthread_mutex_unlock(&job->lock);
    pthread_cond_signal(&job->changed);
    return NULL;
}

static bool start_step(struct core_job *job, void (*step)(struct core_job *))
{
    /* A stuck thread must not be the one to take a signal, least of all Ctrl-Z. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    job->step = step;
    job->step_done = false;
    const int status = pthread_create(&job->stepper, NULL, run_step, job);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    job->has_stepper = status == 0;
    return status == 0 || core_fail(job, "cannot start a thread: %s", strerror(status));
}

static bool wait_for_step(struct core_job *job, int64_t duration)
{
    const int64_t until = clock_now() + duration;
    const struct timespec time = {(time_t)(until / SECOND), (long)(until % SECOND)};
    pthread_mutex_lock(&job->lock);
    for (int status = 0; !job->step_done && status == 0;)
        status = pthread_cond_clockwait(&job->changed, &job->lock, CLOCK_MONOTONIC, &time);
    const bool done = job->step_done;
    pthread_mutex_unlock(&job->lock);
    return done;
}

bool core_settle(struct core_job *job)
{
    if (job->has_stepper && wait_for_step(job, SETTLE_TIME)) {
        pthread_join(job->stepper, NULL);
        job->has_stepper = false;
    }
    return !job->has_stepper;
}

static void show_progress(const struct core_job *job)
{
    const uint64_t copied = job->copied;
    char line[96];
    snprintf(line, sizeof line, "Saving process %" PRId32 ": %s of %s", job->request.pid,
             size_in_words(copied).text, size_in_words(max_u64(copied, job->expected)).text);
    progress_show(line);
}

bool core_watch(struct core_job *job, void (*step)(struct core_job *), int64_t patience)
{
    if (!core_may_go_on(job) || !core_settle(job) || !start_step(job, step))
        return false;
    unsigned heartbeat = job->heartbeat;
    int64_t last_beat = clock_now(), last_shown = last_beat;
    bool shown = false;
    while (!wait_for_step(job, CHECK_PERIOD) && core_may_go_on(job)) {
        const int64_t now = clock_now();
        if (heartbeat != job->heartbeat) {
            heartbeat = job->heartbeat;
            last_beat = now;
        } else if (patience && now - last_beat >= patience) {
            if (job->writers)
                core_fail_stalled(job);
            else
                core_fail(job, "its memory does not answer: its mmap lock is held, or a page "
                               "cannot be brought in");
        }
        if (job->copied && now - last_shown >= PROGRESS_PERIOD) {
            show_progress(job);
            last_shown = now;
            shown = true;
        }
    }
    if (shown)
        progress_show("");
    return !job->failed;
}
