/* What the ways of getting from a frame to its caller have in common.
 *
 * A step reads the cursor `from`, and fills `to` with its caller. `to` means something only
 * after STEP_OK, but may have been written to after any status, so the two must not be the same
 * cursor. */
#ifndef USTACK_UNWIND_STEP_H
#define USTACK_UNWIND_STEP_H

#include "unwind/request.h"

enum step_status {
    STEP_OK,
    STEP_OUTERMOST,
    STEP_NO_RULE,
    STEP_NEEDS_REGISTER,
    STEP_NEEDS_MEMORY,      /* at `walk.missing_address` */
    STEP_NEEDS_OTHER_STACK, /* the same, at a switch of stacks that a runtime can plan a copy for */
};

/* One frame of a walk. */
struct cursor {
    struct registers registers;
    enum frame_method method; /* by which it was found */
    bool exact;               /* pc is where the frame was interrupted, and no return address */
    bool guessed;             /* it, or a frame before it, rests on a guess */
};

enum { CHECKED_CODE = 16 };

struct walk {
    struct unwinder_state *state;
    struct walk_request *request;
    const struct arch *arch;
    uint64_t missing_address;
    const struct module *last_module;
    bool met_generated_code;
    /* Some addresses in generated code that are known to own their frame record. */
    uint64_t checked_code[CHECKED_CODE];
};

/* A program counter, with its file. Adding `bias` to an address in the file gives one in the
 * process. */
struct position {
    struct module_rules *rules; /* NULL outside modules, like the next two */
    struct object *object;
    struct site *site;
    uint64_t bias;
};

/* Reads from the thread's stack copy, and from nowhere else. On failure it sets
 * `missing_address`. */
bool walk_read(struct walk *walk, uint64_t address, size_t size, uint64_t *value);
/* Tells whether `pc` lies in executable memory, or just past its end. */
bool walk_is_code(const struct walk *walk, uint64_t pc);
/* Starts the caller's registers: those that a callee must preserve, and no others. */
struct cursor cursor_for_caller(const struct walk *walk, const struct cursor *from,
                                enum frame_method method);
/* Sets the cursor's pc, without any pointer authentication signature. */
void cursor_set_return_address(const struct walk *walk, struct cursor *cursor, uint64_t address);

static inline uint64_t cursor_sp(const struct walk *walk, const struct cursor *cursor)
{
    return cursor->registers.value[walk->arch->sp];
}

#endif
