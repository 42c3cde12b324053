/* Chooses what a debugger needs for backtraces with their variables, and leaves out the heap. */
#ifndef USTACK_CORE_WRITE_MINI_H
#define USTACK_CORE_WRITE_MINI_H

#include "core/write/job.h"
#include "core/write/range_list.h"

/* Returns the memory that a mini core holds, as a merged list of whole pages, which the caller
 * frees. Call it in a step. What follows from the mappings alone is kept in the job, so that a call
 * during the hold is quick if they were not read again. */
struct range_list mini_ranges(struct core_job *job);
void mini_survey_free(struct mini_survey *survey);

#endif
