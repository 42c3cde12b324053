/* Looks for a system call instruction where a thread stands. */
#ifndef USTACK_UNWIND_SYSTEM_CALL_H
#define USTACK_UNWIND_SYSTEM_CALL_H

#include "model/snapshot.h"
#include "object/object.h"

/* Returns the call_place bits of the places that hold one; none if the code cannot be read. */
unsigned system_call_places(struct objects *objects, const struct process *process,
                            const struct thread *thread);

#endif
