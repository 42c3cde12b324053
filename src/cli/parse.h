/* Turns the command line into options, under whichever name ustack was called. It uses getopt's
 * global state, so only one thread may parse. */
#ifndef USTACK_CLI_PARSE_H
#define USTACK_CLI_PARSE_H

#include "cli/options.h"

/* Returns true if there is work to do. Otherwise it has printed help, the version or a complaint,
 * and `*status` is the exit status. Call options_deinit() in either case. */
bool options_parse(int argc, char **argv, struct options *options, int *status);
void options_deinit(struct options *options);

#endif
