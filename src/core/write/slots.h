/* Keeps memory in one slot of a precopied file from plan to plan, while the mappings change. It
 * cannot fail. A slot is never used again, so the file only grows. */
#ifndef USTACK_CORE_WRITE_SLOTS_H
#define USTACK_CORE_WRITE_SLOTS_H

#include "core/write/job.h"
#include "core/write/precopy_state.h"

/* Moves the pieces of a new plan to the slots that their memory already has, or to new ones. */
void slots_assign(struct core_job *job);

#endif
