/* Runs the steps of a core that can get stuck, and gives up on them in time.
 *
 * The thread that holds the target never reads its memory in bulk or touches the output, since
 * either can block for ever and only that thread can release the target. Such work is a step: it
 * runs on other threads, and must call job_beat() as it goes. If a step never returns, its thread
 * keeps the job, which must then never be freed. */
#ifndef USTACK_CORE_WRITE_STEP_H
#define USTACK_CORE_WRITE_STEP_H

#include "core/write/job.h"

/* For a step that only the deadline may end. */
#define CORE_ENDLESS_PATIENCE INT64_MAX

/* Runs a step on that many threads at once. Returns false soon after the job fails, even if the
 * step is stuck. A step that shows no progress for `patience` fails the job. */
bool step_run(struct core_job *job, void (*step)(struct core_job *), size_t threads,
              int64_t patience);
/* Erases the line of progress that steps show on a terminal. */
void step_end_progress(const struct core_job *job);

#endif
