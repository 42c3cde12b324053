/* The last resorts, which try candidates and judge each by unwinding on from it. They read a
 * bounded part of the stack copy, and are far slower than a step by a table. */
#ifndef USTACK_UNWIND_SEARCH_H
#define USTACK_UNWIND_SEARCH_H

#include "unwind/link.h"

struct search_result {
    struct cursor caller;
    /* Set when the link register is lost and nothing on the stack names the direct caller. `caller`
     * is then the caller's caller. */
    bool skips_one;
};

/* Searches the stack for the caller's return address, and always marks the result as guessed. It
 * returns STEP_NEEDS_MEMORY if the stack copy ended before anything was found. */
enum step_status step_by_search(struct walk *walk, const struct cursor *from,
                                const struct position *position, struct search_result *result);

/* Finds where a leaf function returns to when the link register is unknown, if the stack rules out
 * all calls to that function but one. The result is no guess. */
bool step_to_only_caller(struct walk *walk, const struct cursor *from,
                         const struct position *position, struct cursor *to);

/* Corrects the Thumb bit of a first frame whose capture could only guess it. Returns false if the
 * bit may still be wrong, and the frame's caller depends on it. */
bool settle_thumb_bit(struct walk *walk, struct cursor *first);

#endif
