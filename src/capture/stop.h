/* The capture method that stops a thread with ptrace. Call these from an item of the pool. */
#ifndef USTACK_CAPTURE_STOP_H
#define USTACK_CAPTURE_STOP_H

#include "capture/holding.h"

/* Stops and copies the threads, holding each no longer than its own copy takes. */
void stop_threads(struct remote *remote, struct thread **threads, size_t count);
/* Does the same, but only where a trap (trap.h) catches a thread in its own code within a moment.
 * It sets `perf_refused` if it finds that out. */
void stop_by_traps(struct remote *remote, struct thread **threads, size_t count);

/* Takes a stopped thread's registers, and leaves it without a stack copy. Returns false if they are
 * not of the process's ABI. */
bool stop_take_registers(struct remote *remote, struct thread *thread, struct thread_hold *own);

/* Holds threads together by force, if a dump's options let them be stopped. The holding needs only
 * its `remote` and `action`, and is used up. */
void stop_together(struct holding *holding);
/* An action that takes every held thread's registers and stack. */
bool stop_copy_group(struct holding *holding);

#endif
