/* Stacks as lines of "process;thread;outermost;...;innermost", each with a count. */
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
};

struct folded folded_collect(struct printer *printer);
void folded_deinit(struct folded *folded);

#endif
