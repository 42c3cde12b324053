/* --save-core, and the gcore personality. */
#ifndef USTACK_COMMANDS_SAVE_CORE_H
#define USTACK_COMMANDS_SAVE_CORE_H

#include "cli/options.h"

/* Returns the exit status. */
int save_cores(const struct options *options);

#endif
