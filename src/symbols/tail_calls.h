/* Rebuilds the callers that left by a tail call, and so have no frame on the stack. DWARF says
 * where each function's tail calls are, and the instructions there say where they go. The search
 * is bounded, allocates nothing for the caller, and may open other files of the process. */
#ifndef USTACK_SYMBOLS_TAIL_CALLS_H
#define USTACK_SYMBOLS_TAIL_CALLS_H

#include "symbols/scopes.h"

enum { LONGEST_TAIL_CALL_CHAIN = 32 };

struct code_address {
    struct object *object;
    uint64_t address;
};

struct tail_call {
    struct code_address jump;
    bool exact; /* the address is the jump's first byte, not its last */
};

struct tail_call_chain {
    struct tail_call calls[LONGEST_TAIL_CALL_CHAIN]; /* outermost first */
    size_t count;
};

/* Two neighbouring frames, at the addresses where their names are looked up. */
struct frame_pair {
    struct code_address callee, caller;
    const uint32_t *files; /* of their process, in which imported names are sought */
    size_t file_count;
};

/* Finds the tail calls that lead from the caller's call to the callee. If there are several ways,
 * it gives the first and last calls that all have in common. If a way cannot be followed, it gives
 * none. */
void tail_calls_find(const struct frame_pair *pair, struct tail_call_chain *chain);

#endif
