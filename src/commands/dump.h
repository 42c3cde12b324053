/* Strings the stages together for live processes and for files. Each returns the exit status. */
#ifndef USTACK_COMMANDS_DUMP_H
#define USTACK_COMMANDS_DUMP_H

#include "cli/options.h"

/* Without -o or --save, the report goes to `default_fd`. */
int dump_live(const struct options *options, int default_fd);
int dump_files(const struct options *options);

#endif
