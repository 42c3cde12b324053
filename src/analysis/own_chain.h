/* The few frames that say where a stack is in the program's own code: the innermost one, and its
 * nearest own callers. A chain owns nothing, and points into the snapshot. */
#ifndef USTACK_ANALYSIS_OWN_CHAIN_H
#define USTACK_ANALYSIS_OWN_CHAIN_H

#include "analysis/backtrace.h"

/* Two are often a general helper and its loop, and only the third says what is being tried. */
enum { OWN_CHAIN_LENGTH = 3 };

struct own_link {
    struct named_frame frame;
    bool line_varies; /* among the stacks that were merged */
};

struct own_chain {
    struct own_link links[OWN_CHAIN_LENGTH]; /* innermost first */
    size_t count;
    const char *through; /* the package that the first has called into, or NULL */
    const char *callee;  /* the library's function that it has called, or NULL */
};

/* Tells whether it is in the program's own code, and not just the best that the stack has. */
static inline bool own_chain_is_own(const struct own_chain *chain)
{
    return chain->count && chain->links->frame.origin == ORIGIN_OWN;
}

struct own_chain own_chain_of(const struct backtrace *backtrace);
/* Where that has no frame, this has the innermost one with a name, even if it is a runtime's. */
struct own_chain own_chain_or_innermost(const struct backtrace *backtrace);
/* Merges the stacks of one thread's samples, from the deepest own function that they share.
 * A stack that was cut short, or shares none with those before it, is passed over. */
struct own_chain own_chain_shared(const struct snapshot *snapshot, const struct actor *samples,
                                  size_t count);

#endif
