/* What the ways of getting from a frame to its caller have in common. */
#ifndef USTACK_UNWIND_STEP_H
#define USTACK_UNWIND_STEP_H

#include "unwind/walk.h"

enum step_status {
    STEP_OK,
    STEP_OUTERMOST,
    STEP_NO_RULE,
    STEP_NEEDS_REGISTER,
    STEP_NEEDS_MEMORY, /* at `walk.missing_address` */
};

struct cursor {
    struct registers registers;
    enum frame_method method;
    bool exact, guessed;
};

enum { CHECKED_CODE = 16 };

struct walk {
    struct unwinder_state *state;
    struct walk_request *request;
    const struct arch *arch;
    uint64_t missing_address;
    const struct module *last_module;
    bool met_generated_code;
    uint64_t
        checked_code[CHECKED_CODE]; /* some addresses in generated code that own their record */
};

/* A program counter, with its file. */
struct position {
    struct module_rules *rules; /* NULL outside modules */
    struct object *object;
    struct site *site;
    uint64_t bias;
};

bool walk_read(struct walk *walk, uint64_t address, size_t size, uint64_t *value);
struct position walk_locate(struct walk *walk, uint64_t pc, bool exact);
bool walk_is_code(const struct walk *walk, uint64_t pc);
/* Starts the caller's registers: those that a callee must preserve, and no others. */
struct cursor cursor_for_caller(const struct walk *walk, const struct cursor *from,
                                enum frame_method method);
void cursor_set_return_address(const struct walk *walk, struct cursor *cursor, uint64_t address);

static inline uint64_t cursor_sp(const struct walk *walk, const struct cursor *cursor)
{
    return cursor->registers.value[walk->arch->sp];
}

/* Finds the caller by a signal trampoline or an unwind table. */
enum step_status step_by_tables(struct walk *walk, const struct cursor *from,
                                const struct position *position, struct cursor *to);

#endif
