/* Finds the machine code that V8 has compiled at an address.
 *
 * The code is read as it is now. Whether it is still the code that a captured frame ran is for the
 * caller to prove. */
#ifndef USTACK_RUNTIME_NODE_CODE_H
#define USTACK_RUNTIME_NODE_CODE_H

#include "runtime/node/functions.h"

enum code_kind {
    CODE_UNKNOWN, /* WebAssembly, another compiler's code, or code that has been freed */
    CODE_BUILTIN, /* V8's own, which includes its interpreter */
    CODE_REGEXP,
    CODE_BASELINE,
    CODE_MAGLEV,
    CODE_TURBOFAN,
};

struct code {
    enum code_kind kind;
    uint64_t object, start;
    uint32_t size;
};

static inline bool code_is_optimised(const struct code *code)
{
    return code->kind == CODE_MAGLEV || code->kind == CODE_TURBOFAN;
}

/* Searches the mapping that starts at `lowest`. */
struct code code_at(const struct v8 *v8, uint64_t address, uint64_t lowest);
uint64_t code_data(const struct v8 *v8, const struct code *code);
uint64_t code_table(const struct v8 *v8, const struct code *code);
/* Returns the bytecode that baseline code was compiled from, or the function of optimised code. */
uint64_t code_origin(const struct v8 *v8, const struct code *code);
enum { LEAVE_SIZE = 4 };

/* Tells whether these are the instructions that end a frame. */
bool code_leaves_frame(const uint8_t instructions[LEAVE_SIZE]);
/* Tells whether optimised code that was interrupted at `pc` has its frame. */
bool code_has_frame(const struct v8 *v8, const struct code *code, uint64_t pc);

#endif
