/* Where a forked child starts. This is the only call from parent/ into child/, which defines it. */
#ifndef USTACK_WORKER_PROTOCOL_ENTRY_H
#define USTACK_WORKER_PROTOCOL_ENTRY_H

#include <sys/types.h>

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

/* Each closes every other descriptor, gives up the rights that it can do without, and serves until
 * its socket is closed. `opener_socket` is -1 for a worker that opens files by itself. */
_Noreturn void be_worker(const struct worker_settings *settings, struct progress *progress,
                         int socket, int opener_socket, pid_t parent);
_Noreturn void be_opener(const struct worker_settings *settings, struct progress *progress,
                         int socket, pid_t parent);

#endif
