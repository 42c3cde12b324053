/* The last hold of a core: it records the threads and copies the memory that goes with them. If a
 * thread that was not held runs meanwhile, it starts again while that is cheap. */
#ifndef USTACK_CORE_WRITE_MOMENT_H
#define USTACK_CORE_WRITE_MOMENT_H

#include "core/write/job.h"

/* Call it outside any step. False means that the job has failed. Either way the target runs again,
 * unless the job's `held_until_exit` is set. */
bool moment_copy(struct core_job *job);

#endif
