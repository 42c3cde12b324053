/* Copying memory while the process runs.
 *
 * Each page keeps the place in the file that it first got. A pass copies the pages that are not
 * `current`. Between passes, whatever is known to have changed is taken out of that set. The last
 * pass runs while the process is held. */
#ifndef USTACK_CORE_WRITE_PRECOPY_H
#define USTACK_CORE_WRITE_PRECOPY_H

#include "core/write/holding.h"
#include "core/write/job.h"
#include "core/write/page_set.h"

/* Memory that has a place in the file. */
struct placement {
    struct map_entry entry; /* without its path */
    struct range range;
    uint64_t offset;
};

struct precopy {
    bool target_runs;
    unsigned rounds; /* of copying written pages again while the process runs */
    int64_t start_time, hold_time;
    struct page_set current; /* the file holds what the page holds, or a hole if that is zeros */
    struct page_set stored;  /* the file holds something other than a hole */

    /* placement.c */
    struct placement *placements;
    size_t placement_count;
    uint64_t size;

    /* precopy.c */
    size_t next_piece;
    uint64_t next_offset; /* within that piece */

    /* tracking.c */
    int clear_refs; /* -1 if written pages are not tracked */
    bool sees_frames;
    const char *why_untracked; /* for the user */
    const char *why_unproven;  /* the last check may have missed a change, for this reason */
    struct page_set witnessed; /* it was read from the memory that its chunk's witness stands for */
    struct witness *witnesses; /* one for each CORE_CHUNK of the file */
    size_t witness_count;
    uint64_t written_size; /* what the last check found */

    /* idleness.c */
    struct sleeper *sleepers;
    size_t sleeper_count;
    bool none_ran;
};

static inline struct range core_piece_in_file(const struct core_piece *piece,
                                              struct range addresses)
{
    const uint64_t shift = piece->offset - piece->start;
    return (struct range){addresses.start + shift, addresses.end + shift};
}

static inline struct range core_piece_saved(const struct core_piece *piece)
{
    return (struct range){piece->start, piece->saved_end};
}

/* precopy.c */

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
bool precopy_heap_is_older(const struct precopy *precopy);

/* placement.c */

/* Moves the pieces of a new plan to the places that their memory already has, or to new ones. */
void precopy_place(struct core_job *job);

/* tracking.c */

/* Sets `clear_refs`, or else `why_untracked`. */
void tracking_open(struct core_job *job);
/* Makes the kernel forget which pages were written. Unless nothing is current yet, the process must
 * be held from before tracking_expire() until this returns. */
bool tracking_restart(struct core_job *job);
bool tracking_covers(const struct map_entry *entry);
void tracking_grow(struct precopy *precopy);
/* Reads a chunk of the running process, and remembers enough of it to notice its being replaced.
 * Returns the whole pages that could be read, in the thread's scratch buffer. */
struct span tracking_read(struct core_job *job, const struct copy_chunk *chunk);
/* Takes what has changed out of `current`, and sets `written_size` and `why_unproven`. */
void tracking_expire(struct core_job *job);

/* idleness.c */

/* Notes how often each thread has slept, if all are asleep. */
void idleness_begin(struct core_job *job);
/* Sets `none_ran`. Call it in the hold, while the threads still have the registers of their peeks.
 */
void idleness_judge(struct precopy *precopy, const struct holding *holding);

#endif
