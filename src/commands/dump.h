/* Strings the stages together for live processes (live.c) and for files (decode.c). Each returns
 * the exit status, and has complained of any failure. They change signal handlers and limits of
 * the whole process, and do not put them back. */
#ifndef USTACK_COMMANDS_DUMP_H
#define USTACK_COMMANDS_DUMP_H

#include "cli/options.h"

/* Without -o or --save, the report goes to `default_fd`. */
int dump_live(const struct options *options, int default_fd);
int dump_files(const struct options *options);

#endif
