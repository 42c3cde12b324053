/* Whether a thread can be stopped, and whether that is harmless. Every stop passes these checks. */
#ifndef USTACK_CAPTURE_STOP_RULES_H
#define USTACK_CAPTURE_STOP_RULES_H

#include "capture/remote.h"

/* Tells whether the thread is in a state in which it would stop, and nobody else traces it. */
bool stop_is_possible(const struct process *process, const struct thread *thread);
/* The last check before a thread is seized, since it may have moved on after it was chosen. If it
 * is to be stopped `alone` but is now asleep in a fragile call, this peeks at it instead. */
bool stop_is_still_allowed(struct remote *remote, struct thread *thread, bool alone);
/* Marks the thread as spared, and returns true, if its sandbox could kill it for a stop. */
bool spare_if_sandboxed(const struct remote *remote, struct thread *thread);

#endif
