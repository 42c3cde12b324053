/* The passes of a precopy that run before the last hold. Where written pages are tracked, each
 * further round holds the target briefly. */
#ifndef USTACK_CORE_WRITE_ROUNDS_H
#define USTACK_CORE_WRITE_ROUNDS_H

#include "core/write/job.h"

/* Call it outside any step, after precopy_begin(). False means that the job has failed. */
bool rounds_run(struct core_job *job);

#endif
