/* The capture method that stops a thread with ptrace. Call these from an item of the pool. */
#ifndef USTACK_CAPTURE_STOP_H
#define USTACK_CAPTURE_STOP_H

#include "capture/hold.h"
#include "capture/remote.h"

/* Stops and copies the threads, holding each no longer than its own copy takes. */
void stop_threads(struct remote *remote, struct thread **threads, size_t count);

/* Takes a stopped thread's registers, and leaves it without a stack copy. Returns false if they are
 * not of the process's ABI. */
bool stop_take_registers(struct remote *remote, struct thread *thread, const struct hold *hold);

/* Threads of one process, held together. `holds` runs parallel to the process's threads. */
struct group_hold {
    struct hold *holds;
    size_t count;
    const struct thread *only; /* if set, no other thread is held */
    bool killable;             /* see pool_run_apart() */
    /* This runs while the threads are held. */
    void (*action)(struct group_hold *group, struct remote *remote);
};

/* Stops every thread that can be stopped, new ones too, runs the action, and releases them. */
void stop_together(struct remote *remote, struct group_hold *group);
/* An action that takes every held thread's registers and stack. */
void stop_copy_group(struct group_hold *group, struct remote *remote);

#endif
