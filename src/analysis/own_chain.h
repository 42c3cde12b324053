/* The few frames that say where a stack is in the program's own code: the innermost one, and its
 * nearest own callers. A chain owns nothing, and points into the snapshot. */
#ifndef USTACK_ANALYSIS_OWN_CHAIN_H
#define USTACK_ANALYSIS_OWN_CHAIN_H

#include "analysis/backtrace.h"

/* Two are often a general helper and its loop, and only the third says what is being tried. */
enum { OWN_CHAIN_LENGTH = 3 };

struct own_chain {
    struct named_frame frames[OWN_CHAIN_LENGTH]; /* innermost first */
    bool line_varies[OWN_CHAIN_LENGTH];          /* among the stacks that were merged */
    size_t count;
    bool is_own; /* otherwise the stack has no own code, and this is the best that it has */
};

struct own_chain own_chain_of(const struct backtrace *backtrace);
/* Merges the stacks of one thread's samples, from the deepest own function that they share.
 * A stack that shares none with those before it, as when it was cut short, is passed over. */
struct own_chain own_chain_shared(const struct snapshot *snapshot, const struct actor *samples,
                                  size_t count);

#endif
