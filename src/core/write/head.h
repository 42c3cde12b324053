/* Everything in a core that stands before the memory, for either word size. Call these in a step,
 * once the job has its threads and its last plan. False means that the job has failed. */
#ifndef USTACK_CORE_WRITE_HEAD_H
#define USTACK_CORE_WRITE_HEAD_H

#include "core/write/job.h"

/* Sets `head_offset` and `data_offset`. Under a precopy it may add to `data_size`, so call it there
 * only once. It fails for a 32-bit core of over 4 GiB. */
bool head_lay_out(struct core_job *job);
bool head_write(struct core_job *job);

#endif
