/* --after: runs a command, and dumps its tree if it takes too long. */
#ifndef USTACK_COMMANDS_AFTER_H
#define USTACK_COMMANDS_AFTER_H

#include "cli/options.h"

/* Returns the exit status, unless the command died of a signal: then so do we. */
int run_after(const struct options *options);

#endif
