/* Decides which memory goes into a core, and where. */
#ifndef USTACK_CORE_WRITE_PLAN_H
#define USTACK_CORE_WRITE_PLAN_H

#include "core/write/job.h"

/* Replaces the job's pieces, which point into its mappings, and sets `data_size`. A step. It fails
 * the job if reading those pieces would cost the target much memory. */
bool plan_make(struct core_job *job);

#endif
