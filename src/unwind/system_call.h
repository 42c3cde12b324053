/* Looks for a system call instruction where a thread stands. A core's registers only suggest
 * that a thread was in a call, and the code settles it. This runs in a worker, since a core
 * seldom holds code. */
#ifndef USTACK_UNWIND_SYSTEM_CALL_H
#define USTACK_UNWIND_SYSTEM_CALL_H

#include "model/snapshot.h"
#include "object/object.h"

/* Returns CALL_AT_PC, CALL_BEFORE_PC or both, or 0 if there is none or the code cannot be read. */
unsigned system_call_sides(struct objects *objects, const struct process *process,
                           const struct thread *thread);

#endif
