/* Tells from a stopped thread's registers whether the stop cut its system call short. */
#ifndef USTACK_CAPTURE_DISTURBANCE_H
#define USTACK_CAPTURE_DISTURBANCE_H

#include "model/snapshot.h"

/* `thread` is as it was seen before the stop; `registers` were read from `regset`. */
bool call_was_disturbed(const struct arch *arch, const struct thread *thread, struct span regset,
                        const struct registers *registers);

#endif
