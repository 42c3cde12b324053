/* Proves how far sp is from its value at a function's entry, by following every path through the
 * function's code. A peek lacks the frame pointer, and this gives it back as a fact. */
#ifndef USTACK_UNWIND_DEPTH_H
#define USTACK_UNWIND_DEPTH_H

#include "unwind/flow.h"

/* The other fields mean nothing unless `proven` is set. */
struct depth {
    bool proven;
    bool knows_fp;
    int32_t sp, fp; /* each relative to sp at the entry */
};

/* `code->function` must be the function's whole extent. Without `exact`, `pc` is a return address.
 * Nothing is proven for a function that moves sp by a variable amount anywhere, as alloca and
 * realignment do, or whose paths meet at different depths. */
struct depth depth_prove(const struct flow_code *code, uint64_t pc, bool exact);

#endif
