/* A thread's chain of return addresses, how each was found, and why the chain ends. */
#ifndef USTACK_MODEL_STACK_H
#define USTACK_MODEL_STACK_H

#include "base/alloc.h"

#include "model/place.h"

/* Snapshots store the values of both enums, so new ones go at the end. */
enum frame_method {
    METHOD_REGISTERS,
    METHOD_CFI,
    METHOD_EXIDX,
    METHOD_SIGNAL,
    METHOD_FRAME_POINTER,
    METHOD_CALL_SITE, /* nothing was pushed since the call: the link register, or the top word */
    METHOD_PROLOGUE,
    METHOD_SEARCH,
    METHOD_RECORDED,  /* by another tracer */
    METHOD_RUNTIME,   /* from a language runtime's own tables */
    METHOD_TAIL_CALL, /* it left by a jump, and was rebuilt from DWARF's call sites */
    METHOD_COUNT,
};

/* Why a stack has no more frames. This is a result only: a thread has its `obstacle` and its
 * `request` for the rest. */
enum stack_end {
    END_NONE, /* the walk has not begun, or goes on */
    END_OUTERMOST,
    END_RUNNING,
    END_UNCONFIRMED,
    END_NO_ACCESS,
    END_EXITED,
    END_KERNEL_ONLY,
    END_MEMORY_MISSING,
    END_REGISTER_UNKNOWN,
    END_NO_UNWIND_INFO,
    END_GUESS_NEEDED,
    END_BAD_ADDRESS,
    END_LOOP,
    END_FRAME_LIMIT,
    END_DEADLINE,
    END_UNWINDER_FAILED,
    END_UNRECORDED,
    END_CODE_MOVED,
    END_SIZE_LIMIT,
    END_MEMORY_BUDGET,
    END_SAMPLE_FULL,
    END_OTHER_STACK,
    END_COUNT,
};

struct frame {
    uint64_t pc; /* 0 in a guessed frame: a caller that is known only to exist */
    uint64_t sp; /* the frame's lowest address; 0 if the input does not record it */
    uint8_t method;
    bool guessed;
    bool exact;            /* `pc` is where it was interrupted, not a return address */
    bool is_signal;        /* the trampoline that returns from a handler */
    bool named_by_runtime; /* its runtime places stand instead of a native name, not above it */
};

/* A frame that a language runtime has named from its heap. */
struct runtime_place {
    uint32_t frame; /* the index of the machine frame that it runs in */
    struct place place;
};

struct stack {
    struct frame *frames;
    size_t count;
    struct runtime_place *places; /* innermost first */
    size_t place_count;
    bool code_moved; /* its guesses begin in code that was loaded or unloaded during the dump */
    enum stack_end end;
    uint64_t end_address; /* for END_MEMORY_MISSING, END_OTHER_STACK and END_BAD_ADDRESS */
};

void stack_deinit(struct stack *stack);
bool stack_has_guess(const struct stack *stack);
/* Compares the chains of machine frames, wherever in memory those lie. */
bool stack_same_frames(const struct stack *a, const struct stack *b);
/* Compares the runtime places as well. */
bool stack_equal(const struct stack *a, const struct stack *b);
/* Tells whether it reaches the outermost frame without a guess. */
bool stack_is_perfect(const struct stack *stack);
/* Tells whether a new walk of one stack knows more than an earlier walk did. */
bool stack_is_better(const struct stack *fresh, const struct stack *earlier);
/* Drops the runtime places of the machine frames from `first` on. */
void stack_drop_places(struct stack *stack, size_t first);
/* Ends the stack before its first guessed frame, and drops the runtime places that are guessed. */
void stack_drop_guesses(struct stack *stack);

/* A return address may already belong to the next line or function, so look just before it. */
static inline uint64_t frame_lookup_address(const struct frame *frame)
{
    return frame->exact || frame->pc == 0 ? frame->pc : frame->pc - 1;
}

/* The keywords of JSON and raw reports. */
const char *frame_method_name(enum frame_method method);
const char *stack_end_name(enum stack_end end);

#endif
