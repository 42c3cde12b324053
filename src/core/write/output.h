/* Where a core goes: a file with holes, or a stream. During the hold a spool may stand in for a
 * stream.
 *
 * Writes go to the job's sink, which is one of those three. Call these in a step. False means that
 * the job has failed, with the reason. */
#ifndef USTACK_CORE_WRITE_OUTPUT_H
#define USTACK_CORE_WRITE_OUTPUT_H

#include "core/write/job.h"

/* Opening a FIFO waits for its reader. */
bool output_open(struct core_job *job);
/* Makes a spool with room for that many bytes the sink, if the output has a reader that could keep
 * the target waiting. */
bool output_spool(struct core_job *job, uint64_t size);
/* Checks that the planned core fits, and sets `expected` and `unknown_size`. */
bool output_reserve(struct core_job *job);
/* A seekable sink takes writes from several threads, and skips their zeros. Any other takes them in
 * order. */
bool output_write(struct core_job *job, uint64_t offset, struct span bytes);
/* The next three are for a seekable sink only. The first two leave `stored` to the caller. */
bool output_overwrite(struct core_job *job, uint64_t offset, struct span bytes);
bool output_erase(struct core_job *job, uint64_t offset, uint64_t size);
/* Drops all that was written. */
bool output_rewind(struct core_job *job);
/* Sends the spool if there is one, and gives a file its name. */
bool output_finish(struct core_job *job);
/* Removes what a failed job has written. While a step is stuck, it closes nothing. */
void output_close(struct core_job *job, bool is_stuck);

#endif
