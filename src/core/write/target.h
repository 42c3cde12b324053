/* Looks at the process whose core is written, and checks that it is still the same one. Each
 * function fails the job and returns false if the process has gone, cannot be read, or runs another
 * program. */
#ifndef USTACK_CORE_WRITE_TARGET_H
#define USTACK_CORE_WRITE_TARGET_H

#include "capture/hold.h"
#include "core/write/job.h"

/* Peeks at every thread, which finds the ones that cannot be stopped and disturbs none. It replaces
 * the process's threads. Call it outside any step. */
bool target_look(struct core_job *job);
/* After a long copy the threads are elsewhere, and what is safe to stop must be judged anew. */
bool target_look_again(struct core_job *job);
/* Picks a live thread to read memory through, since the one used before may have ended. */
bool target_find_reader(struct core_job *job);
/* A dying process's pages read as zeros or not at all, so such a copy must not be kept as a core.
 * `held` may be NULL. */
bool target_check_unchanged(struct core_job *job, const struct remote *remote,
                            const struct hold *held);

#endif
