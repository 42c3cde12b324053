/* Finds the pages that were written since they were copied, by the kernel's soft-dirty bits. Call
 * these in a step. Nothing here fails the job: a page about which there is doubt counts as written.
 */
#ifndef USTACK_CORE_WRITE_TRACKING_H
#define USTACK_CORE_WRITE_TRACKING_H

#include "core/write/job.h"
#include "core/write/precopy_state.h"

/* Sets `clear_refs`, or else `why_untracked`. */
void tracking_open(struct core_job *job);
/* Makes the kernel forget which pages were written. Unless nothing is current yet, the process must
 * be held from before tracking_expire() until this returns. */
bool tracking_restart(struct core_job *job);
/* Sets `device_may_write`. Call it before each pass, once the bits have been cleared. */
void tracking_look_for_devices(struct core_job *job);
/* Tells whether the bits mean anything for this mapping. */
bool tracking_covers(const struct map_entry *entry);
/* Makes room for the file's present size. */
void tracking_grow(struct precopy *precopy);
/* Reads a chunk of the running process, and remembers enough of it to notice its being replaced.
 * Returns the whole pages that could be read, in the thread's scratch buffer. */
struct span tracking_read(struct core_job *job, const struct copy_chunk *chunk);
/* Takes what has changed out of `current`, and sets `written_size` and `why_unproven`. */
void tracking_expire(struct core_job *job);

#endif
