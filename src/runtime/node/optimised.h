/* Finds the calls that one frame of optimised code stands for. */
#ifndef USTACK_RUNTIME_NODE_OPTIMISED_H
#define USTACK_RUNTIME_NODE_OPTIMISED_H

#include "runtime/node/code.h"

enum { MOST_INLINED = 64 };

/* The calls that share one machine frame, innermost first. */
struct calls {
    struct call {
        uint64_t shared;
        int32_t position; /* in the function's script, or NO_POSITION */
    } items[MOST_INLINED];
    size_t count;
    bool is_at_call; /* V8 has recorded a call that returns to this very address */
    bool is_certain; /* and has recorded where the interpreter would go on after it */
    bool is_partial; /* only the outermost function is known, and others may be inlined in it */
};

/* Fills zeroed `calls`. `pc` is a return address unless it is `exact`. */
void calls_in_optimised(const struct v8 *v8, const struct code *code, uint64_t pc, bool exact,
                        struct calls *calls);

#endif
