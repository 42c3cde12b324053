#include "core/write/job.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/pool.h"

static atomic_bool interrupted;

void core_interrupt(void)
{
    interrupted = true;
    pool_cancel();
}

bool job_fail(struct core_job *job, const char *format, ...)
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

void job_warn(struct core_job *job, char *text)
{
    *PUSH(job->warnings, job->warning_count) = text;
}

void job_warn_of_thread(struct core_job *job, int32_t tid, const char *what)
{
    enum { MOST_WARNINGS = 20 };
    if (job->warning_count < MOST_WARNINGS)
        job_warn(job, text_format("LWP %" PRId32 " %s", tid, what));
    else if (job->warning_count == MOST_WARNINGS)
        job_warn(job, text_copy("further warnings about threads are left out"));
}

bool job_fail_exited(struct core_job *job)
{
    if (!job->failed)
        job->exited = true;
    return job_fail(job, "it exited during the dump");
}

bool job_fail_stalled(struct core_job *job)
{
    return job_fail(job, "writing to %s stalled for %" PRId64 " s", job->sink_name,
                    CORE_PATIENCE / SECOND);
}

bool job_may_go_on(struct core_job *job)
{
    if (interrupted)
        return job_fail(job, "interrupted by a signal");
    if (deadline_passed(job->request.deadline))
        return job_fail(job, "the deadline came before the core was whole");
    return !job->failed;
}

bool job_beat(struct core_job *job)
{
    pool_beat();
    return !job->failed;
}
