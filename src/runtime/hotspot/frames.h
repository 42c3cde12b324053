/* Steps through the frames of HotSpot's generated code. Every word of the stack comes from the
 * thread's stack copy, so a thread that has run on cannot tear it. Only what describes the code is
 * read from the process as it is now.
 *
 * A walk borrows the stack that it appends to. */
#ifndef USTACK_RUNTIME_HOTSPOT_FRAMES_H
#define USTACK_RUNTIME_HOTSPOT_FRAMES_H

#include "runtime/hotspot/code_cache.h"
#include "unwind/step.h"

/* The words of an interpreted frame, counted down from its frame pointer. */
enum { CALLER_SP_SLOT = 1, CALL_SP_SLOT = 2, METHOD_SLOT = 3 };
/* The pointer to its locals is in the slot before this one. */
uint64_t interpreter_bytecode_slot(const struct vm *vm);

/* Where a thread left Java code, as it recorded for the VM. `sp` is 0 if there is no record. */
struct anchor {
    uint64_t sp, fp, pc;
};

struct java_walk {
    struct vm *vm;
    struct walk walk;
    struct stack *stack;
    struct cursor at;
    /* The frame is in a call at which the VM could walk it too. Otherwise it may be half built. */
    bool is_settled;
    struct anchor anchor;  /* of the next run of Java frames */
    uint64_t continuation; /* the sp at which a mounted virtual thread was entered, or 0 */
    bool found_damage;
};

/* Appends frames from `at` on. Returns END_NONE if the last was called by native code, which
 * is then `at`, and otherwise the reason why the stack ends. */
enum stack_end java_walk_frames(struct java_walk *java);

#endif
