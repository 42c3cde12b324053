/* Reads the target's mappings into the job. Each reading frees the entries of the one before, so
 * the pieces must be planned again after it. Call these in a step; false means that the job has
 * failed. */
#ifndef USTACK_CORE_WRITE_MAPPINGS_H
#define USTACK_CORE_WRITE_MAPPINGS_H

#include "core/write/job.h"

/* Reads them with all their flags, which takes a walk of every page table. */
bool mappings_read(struct core_job *job);
/* Brings them up to date during the hold, as cheaply as the kind of core allows. The job must have
 * its threads. */
bool mappings_refresh(struct core_job *job);

#endif
