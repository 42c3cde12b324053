/* The command lines of pstack, gstack and gcore, with the messages and exit statuses that
 * scripts expect of those tools. */
#ifndef USTACK_CLI_DROPIN_H
#define USTACK_CLI_DROPIN_H

#include "cli/options.h"

/* Goes by the last part of the path. Any other name is AS_USTACK. */
enum personality personality_of(const char *program);
/* Does what options_parse() does, for any personality but AS_USTACK. `options` must hold the
 * personality and the defaults already. */
bool options_parse_dropin(int argc, char **argv, struct options *options, int *status);

#endif
