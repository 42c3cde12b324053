/* Holds the target of a core (capture/holding.h), from a thread that the deadline can abandon. */
#ifndef USTACK_CORE_WRITE_TRACER_H
#define USTACK_CORE_WRITE_TRACER_H

#include "core/write/job.h"

/* Gets perf ready, which the first time takes the kernel many milliseconds. A step. */
void tracer_prepare(struct core_job *job);
/* Holds the threads, runs the action, and releases them. The action runs on the tracer's thread, so
 * it must leave whatever can block to steps. Returns what the action returns, and otherwise false
 * with the job failed. Adds the pause to the job's. */
bool tracer_run(struct core_job *job, bool (*action)(struct holding *holding));

#endif
