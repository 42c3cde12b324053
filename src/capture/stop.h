/* Stops threads for their registers and stack. Call these from a job of the pool. */
#ifndef USTACK_CAPTURE_STOP_H
#define USTACK_CAPTURE_STOP_H

#include "capture/hold.h"
#include "capture/remote.h"

/* Whether the thread is in a state in which it would stop, and nobody else traces it. */
bool thread_can_be_stopped(const struct thread *thread);

/* Stops and copies each of the threads whose `live.needs_stop` is set, holding each no longer than
 * its own copy takes. With `spare_fragile`, one that is found in a fragile call is peeked instead.
 * Afterwards `live.stop_failed` marks those that were not copied. */
void stop_each(struct remote *remote, struct thread *threads, size_t count, bool spare_fragile);

/* Seizes and stops one thread. If that fails, the calling thread must end soon. */
bool stop_one(struct remote *remote, struct thread *thread, struct hold *hold, bool spare_fragile);
/* Takes a stopped thread's registers. False if they are not of the process's ABI. */
bool stop_take_registers(const struct process *process, struct thread *thread,
                         const struct hold *hold);

/* All threads of a process, held together. `holds` runs parallel to the process's threads. */
struct group_hold {
    struct hold *holds;
    size_t count;
    bool killable; /* see pool_run_apart() */
    /* Called while all are held. */
    void (*action)(struct group_hold *group, struct remote *remote);
};

/* Stops every thread that can be, also new ones, runs the action, and releases them. */
void stop_together(struct remote *remote, struct group_hold *group);
/* An action that takes every held thread's registers and stack. */
void stop_copy_group(struct group_hold *group, struct remote *remote);

#endif
