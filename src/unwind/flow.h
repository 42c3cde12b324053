/* Follows machine code to learn the shape of a frame that no table describes: from a function's
 * entry to an address, or from the address to a return. */
#ifndef USTACK_UNWIND_FLOW_H
#define USTACK_UNWIND_FLOW_H

#include "model/snapshot.h"

struct flow_code {
    const struct arch *arch;
    struct span bytes;
    uint64_t start;
    struct range function; /* the function in which following begins, if it is known */
    struct range all_code; /* of the file, which after BOLT has more than one segment of it */
};

/* A stack place is an address relative to sp or fp, as they are at the program counter in
 * question. */
enum place_base { BASE_NONE, BASE_SP, BASE_FP, BASE_LOST };

struct stack_place {
    enum place_base base;
    int32_t offset;
};

struct frame_layout {
    struct stack_place caller_sp;
    /* Where each register is saved; BASE_NONE means that it is still in the register. The index is
     * the register's number, and the return address is at `arch.return_register`. */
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

/* Without `exact`, `pc` is a return address, and counts as reached once the call before it is. */
struct flow_result flow_from_entry(const struct flow_code *code, uint64_t entry, uint64_t pc,
                                   bool exact);
struct flow_result flow_to_return(const struct flow_code *code, uint64_t pc, bool exact);
/* Lists the return addresses of the direct calls reachable from `entry`, and returns how many. */
size_t flow_list_calls(const struct flow_code *code, uint64_t entry, uint64_t *calls, size_t most);
bool flow_call_before(const struct flow_code *code, uint64_t pc, struct instruction *call);

#endif
