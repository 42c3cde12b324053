/* The notes of a core, in the kernel's order and form. Nothing here fails. */
#ifndef USTACK_CORE_WRITE_NOTES_H
#define USTACK_CORE_WRITE_NOTES_H

#include "capture/hold.h"
#include "core/write/job.h"

/* Gathers the facts that stopping the process does not change. A step. */
void notes_prepare(struct core_job *job);
/* Keeps a held thread's register sets beyond the general one, in its `other_notes`. */
void notes_take_other_registers(const struct core_job *job, struct core_thread *thread,
                                const struct hold *hold);

/* The notes are those of the process, and then those of each of the job's threads. Their sizes do
 * not change with what is learnt after the hold. */
void notes_add_process(const struct core_job *job, struct buffer *out);
void notes_add_thread(const struct core_job *job, size_t index, struct buffer *out);
/* Returns the size of the notes of all threads, without making them. */
uint64_t notes_size_of_threads(const struct core_job *job);

#endif
