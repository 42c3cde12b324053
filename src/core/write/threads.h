/* Puts each thread into the core: those that are held, and those that could not be. */
#ifndef USTACK_CORE_WRITE_THREADS_H
#define USTACK_CORE_WRITE_THREADS_H

#include "capture/stop.h"
#include "core/write/job.h"

void core_warn_of_thread(struct core_result *result, const struct thread *thread, const char *what);
/* Seizes the threads that were in state D, and gives them a moment to stop. */
void core_hold_sleepers(struct group_hold *group, struct remote *remote);
/* Returns a thread that is held, if there is one. */
const struct hold *core_add_threads(struct core_job *job, struct core_result *result,
                                    struct group_hold *group, struct remote *remote);

#endif
