/* Tells whether any thread ran between the start of a precopy and the hold. In doubt, one did. */
#ifndef USTACK_CORE_WRITE_IDLENESS_H
#define USTACK_CORE_WRITE_IDLENESS_H

#include "core/write/job.h"
#include "core/write/precopy_state.h"

/* Notes how often each thread has slept, if all are asleep. */
void idleness_begin(struct core_job *job);
/* Sets `none_ran`. Call it in the hold, while the threads still have the registers of their peeks.
 */
void idleness_judge(struct precopy *precopy, const struct holding *holding);

#endif
