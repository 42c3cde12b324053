/* What the parts of a precopy know about the file and the process. precopy.c makes and frees it.
 *
 * Each page keeps the slot in the file that it first got. A pass copies the pages that are not
 * `current`. Between passes, whatever is known to have changed is taken out of that set. The last
 * pass runs while the process is held. */
#ifndef USTACK_CORE_WRITE_PRECOPY_STATE_H
#define USTACK_CORE_WRITE_PRECOPY_STATE_H

#include "core/write/page_set.h"
#include "target/maps.h"

/* Memory that has a slot in the file. */
struct slot {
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

    /* slots.c */
    struct slot *slots;
    size_t slot_count;
    uint64_t size;

    /* precopy.c */
    size_t next_piece;
    uint64_t next_offset; /* within that piece */

    /* tracking.c */
    int clear_refs; /* -1 if written pages are not tracked */
    bool sees_frames;
    bool device_may_write;     /* during some pass, and neither the bits nor a thread would tell */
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

/* `precopy` may be NULL. */
static inline bool precopy_heap_is_older(const struct precopy *precopy)
{
    return precopy && (precopy->clear_refs < 0 || precopy->why_unproven) && !precopy->none_ran;
}

#endif
