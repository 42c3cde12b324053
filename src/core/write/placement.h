/* Keeps memory at one place in a precopied file from plan to plan, while the mappings change. It
 * cannot fail. A place is never used again, so the file only grows. */
#ifndef USTACK_CORE_WRITE_PLACEMENT_H
#define USTACK_CORE_WRITE_PLACEMENT_H

#include "core/write/job.h"
#include "core/write/precopy_state.h"

/* Moves the pieces of a new plan to the places that their memory already has, or to new ones. */
void placement_apply(struct core_job *job);

#endif
