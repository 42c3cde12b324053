/* Gathers what links one thread's wait to another thread or process. */
#ifndef USTACK_RELATIONS_RELATIONS_H
#define USTACK_RELATIONS_RELATIONS_H

#include "base/clock.h"
#include "capture/live.h"

/* Measures sleeps, names descriptors, lists who holds what is waited for, and takes the second look
 * that a deadlock needs. Returns false if the deadline cut it short. */
bool relations_capture(struct snapshot *snapshot, const struct capture_options *options,
                       struct deadline deadline);
/* Takes the second look once more, so that it also covers whatever was read since. */
bool relations_confirm(struct snapshot *snapshot, struct deadline deadline);

#endif
