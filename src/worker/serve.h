/* The worker's side: answers requests until its parent closes the socket. */
#ifndef USTACK_WORKER_SERVE_H
#define USTACK_WORKER_SERVE_H

#include "unwind/walk.h"

/* Holds a thread of the process, walks its stack and releases it. */
typedef void walk_held_function(struct unwinder_state *unwinder, struct process *process,
                                struct thread *thread);

struct worker_settings {
    struct lookup_settings lookup;
    struct unwind_settings unwind;
    bool
        works_ahead; /* names will be wanted, so their files may be read before the request comes */
    struct snapshot *snapshot; /* a worker has a copy of it, as it was at the fork */
    /* If this is set, the worker has to trace. It then keeps the caller's rights, and reads nothing
     * but unwind tables. */
    walk_held_function *walk_held;
};

void worker_serve(int socket, const struct worker_settings *settings, struct opener *opener,
                  struct progress *progress);

#endif
