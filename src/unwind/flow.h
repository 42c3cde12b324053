/* Follows machine code to learn the shape of a frame that no table describes: from a function's
 * entry to an address, or from the address to a return.
 *
 * It takes the first path that gets there, and gives up after a fixed number of instructions. So
 * a result is evidence and no proof; unwind/depth.h has the proof. The code is only borrowed,
 * and may be any bytes. Without `exact`, a `pc` is a return address. */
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

/* A stack address is an address relative to sp or fp, as they are at the program counter in
 * question. */
enum address_base { BASE_NONE, BASE_SP, BASE_FP, BASE_LOST };

struct stack_address {
    enum address_base base;
    int32_t offset;
};

struct frame_layout {
    struct stack_address caller_sp;
    /* Where each register is saved; BASE_NONE means that it is still in the register. The index is
     * the register's number, and the return address is at `arch.return_register`. */
    struct stack_address saved[REGISTER_COUNT];
    /* The frame pointer points at its saved self, just below the return address. */
    bool has_frame_record;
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

/* A return address counts as reached once the call before it is. */
struct flow_result flow_from_entry(const struct flow_code *code, uint64_t entry, uint64_t pc,
                                   bool exact);
/* Gives FLOW_REACHES or FLOW_NEVER. */
struct flow_result flow_to_return(const struct flow_code *code, uint64_t pc, bool exact);
/* Lists the return addresses of the direct calls reachable from `entry`, and returns how many. */
size_t flow_list_calls(const struct flow_code *code, uint64_t entry, uint64_t *calls, size_t most);
/* Finds the call that would leave `pc` as its return address, and returns false if there is
 * none. */
bool flow_call_before(const struct flow_code *code, uint64_t pc, struct instruction *call);
struct instruction flow_decode(const struct flow_code *code, uint64_t pc);
/* Tells whether `pc` lies in `code->function`. */
bool flow_in_function(const struct flow_code *code, uint64_t pc);

#endif
