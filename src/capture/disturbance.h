/* Tells from a stopped thread's registers whether the stop cut its system call short. */
#ifndef USTACK_CAPTURE_DISTURBANCE_H
#define USTACK_CAPTURE_DISTURBANCE_H

#include "capture/remote.h"

/* Tells whether a stop could make the call return with part of its work done. */
bool call_may_return_short(const struct remote *remote, const struct wait *wait);
/* Call this while the thread is held. `thread` is as it was seen before the stop, and `registers`
 * were read from `regset`. */
bool call_was_disturbed(struct remote *remote, const struct thread *thread, struct span regset,
                        const struct registers *registers);

#endif
