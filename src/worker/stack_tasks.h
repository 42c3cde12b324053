/* What the parent asks of its workers about threads. Each returns false if the deadline cut it
 * short. */
#ifndef USTACK_WORKER_STACK_TASKS_H
#define USTACK_WORKER_STACK_TASKS_H

#include "worker/workers.h"

/* Unwinds the threads that have `live.needs_unwinding`, and clears it. With a `capture`, a walk
 * that needs a register ends there if the thread may be stopped for it. */
bool unwind_threads(struct workers *workers, const struct capture *capture,
                    struct deadline deadline);

/* Walks in place the threads that have `live.needs_stop`, on a worker of its own. */
bool walk_threads_in_place(struct workers *workers, struct capture *capture,
                           struct deadline deadline);

/* Sets every thread's arguments. Adds to `wanted` the memory that would say more. */
bool resolve_arguments(struct workers *workers, struct memory_wants *wanted,
                       struct deadline deadline);

#endif
