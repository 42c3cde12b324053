/* Stacks as lines of "process;thread;outermost;...;innermost", each with a count. The folded
 * format prints them, and the flame graph draws them. A pprof profile names its frames alike. */
#ifndef USTACK_OUTPUT_FOLDED_H
#define USTACK_OUTPUT_FOLDED_H

#include "output/printer.h"

struct folded_stack {
    char *line; /* escaped for a terminal, and with no ';' inside a name */
    uint64_t count;
    uint64_t running; /* how many of those were on a CPU or waiting for one */
};

struct folded {
    struct folded_stack *stacks; /* distinct, and those with a common start are adjacent */
    size_t count;
    uint64_t left_out; /* the samples of idle stacks, under FOLD_BUSY */
};

enum folding {
    FOLD_EXACT,
    FOLD_POOLS, /* threads whose names differ only in their numbers share one */
    FOLD_BUSY,  /* likewise, and idle threads and tasks are left out */
};

/* Folds every thread and task that is shown. The caller frees the result with folded_deinit(). */
struct folded folded_collect(struct printer *printer, enum folding folding);
void folded_deinit(struct folded *folded);

/* What stands for a frame in a profile. The text is borrowed, and is not escaped. */
struct frame_title {
    const char *text;
    bool in_brackets; /* it is no function's name */
};

struct frame_title folded_frame_title(const struct named_frame *named);
/* Returns the word, to be put in brackets, from which a stack that ends early hangs, or NULL. */
const char *folded_root_title(const struct backtrace *backtrace, enum stack_end end);

#endif
