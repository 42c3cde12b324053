/* Keeps a file up to date with the memory of a process that runs, as precopy_state.h describes.
 * Call these in a step. A function that writes returns false if the job has failed. */
#ifndef USTACK_CORE_WRITE_PRECOPY_H
#define USTACK_CORE_WRITE_PRECOPY_H

#include "core/write/job.h"
#include "core/write/precopy_state.h"

/* Call this after the trial plan. It fixes `data_offset`. */
void precopy_begin(struct core_job *job);
void precopy_free(struct precopy *precopy);
/* Takes out of `current` all that must be of the moment of the hold. */
void precopy_expire(struct core_job *job);
/* Gives the next stretch that this pass has to look at. Its untouched pages need nothing more. */
bool precopy_next_piece(struct core_job *job, struct core_piece *piece);
/* Copies a chunk of the running process. What cannot be read is left for a later pass. */
void precopy_copy_running(struct core_job *job, const struct copy_chunk *chunk);
/* Writes pages over whatever an earlier pass left there. `offset` is from the file's start. */
bool precopy_store(struct core_job *job, uint64_t offset, struct span bytes);
/* Erases the pages that were copied, and that the process had given up by the time of the hold. */
bool precopy_erase_leftovers(struct core_job *job);

#endif
