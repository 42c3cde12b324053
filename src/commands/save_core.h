/* --save-core, and the gcore personality: selects processes, writes the core of each in turn, and
 * says how that went. */
#ifndef USTACK_COMMANDS_SAVE_CORE_H
#define USTACK_COMMANDS_SAVE_CORE_H

#include "cli/options.h"

/* Returns the exit status. Except under --after, SIGINT, SIGTERM and SIGHUP end the program once
 * the target is released and the file is removed. */
int save_cores(const struct options *options);

#endif
