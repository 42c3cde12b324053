/* Follows machine code to learn the shape of a frame that no table describes: from a function's
 * entry to an address, or from the address to a return. */
#ifndef USTACK_UNWIND_FLOW_H
#define USTACK_UNWIND_FLOW_H

#include "model/snapshot.h"

struct flow_code {
    const struct arch *arch;
    struct span bytes;
    uint64_t start;
    struct range function; /* where the flow begins, if that is known */
};

/* An address, relative to a register as it is at the program counter in question. */
enum place_base { BASE_NONE, BASE_SP, BASE_FP, BASE_LOST };

struct stack_place {
    enum place_base base;
    int32_t offset;
};

struct frame_layout {
    struct stack_place caller_sp;
    /* BASE_NONE: still in its register. Indexed like registers, with the return address at
     * `arch.return_register`. */
    struct stack_place saved[REGISTER_COUNT];
    bool
        has_frame_record; /* the frame pointer points at its saved self, below the return address */
    bool knows_fp_distance;
    int32_t fp_distance; /* fp - sp */
};

enum flow_reach {
    FLOW_NEVER,
    FLOW_MAYBE,  /* by a jump that cannot be followed */
    FLOW_LIKELY, /* by a jump table or a landing pad: the layout is that of the function's body */
    FLOW_REACHES,
};

struct flow_result {
    enum flow_reach reach;
    struct frame_layout layout;
};

/* Without `exact`, `pc` is a return address, reached when the call before it is. */
struct flow_result flow_from_entry(const struct flow_code *code, uint64_t entry, uint64_t pc,
                                   bool exact);
struct flow_result flow_to_return(const struct flow_code *code, uint64_t pc, bool exact);
/* The return addresses of the direct calls that can be reached from `entry`. Returns how many. */
size_t flow_list_calls(const struct flow_code *code, uint64_t entry, uint64_t *calls, size_t most);
bool flow_call_before(const struct flow_code *code, uint64_t pc, struct instruction *call);

#endif
