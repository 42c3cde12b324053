/* What the parent asks of its workers about threads. The results replace what the snapshot's
 * threads had. The caller owns the jobs, of which each that got a reply is marked `done`. Each
 * function returns false if the deadline cut it short. */
#ifndef USTACK_WORKER_PARENT_STACK_JOBS_H
#define USTACK_WORKER_PARENT_STACK_JOBS_H

#include "worker/parent/workers.h"

struct thread_job {
    struct thread_ref thread;
    unsigned flags; /* enum thread_job_flags */
    bool done;
    uint32_t guessed_registers; /* set by find_first_registers() */
};

/* Walks the stacks as the flags say, and identifies the locks that the threads wait for. A stack
 * that no worker could walk gets its first frame and the reason. */
bool examine_threads(struct workers *workers, struct thread_job *jobs, size_t count,
                     struct deadline deadline);
/* Has a worker that keeps our rights run `walk_held` on each thread, or on each process if the
 * threads are to be held `together`. Takes over the threads as that leaves them. */
bool walk_held_threads(struct workers *workers, struct thread_job *jobs, size_t count,
                       bool together, walk_held_function *walk_held, struct deadline deadline);
/* Sets every thread's arguments. What they point to is added to the process's saved memory. */
bool resolve_arguments(struct workers *workers, struct deadline deadline);
/* Adds to each thread's registers those that a walk shows (unwind/first_registers.h). */
bool find_first_registers(struct workers *workers, struct thread_job *jobs, size_t count,
                          struct deadline deadline);

#endif
