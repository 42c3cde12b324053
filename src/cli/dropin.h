/* The command lines of the tools that ustack stands in for. */
#ifndef USTACK_CLI_DROPIN_H
#define USTACK_CLI_DROPIN_H

#include "cli/options.h"

enum personality personality_of(const char *program);
/* As options_parse(), for any personality but AS_USTACK. */
bool options_parse_dropin(int argc, char **argv, struct options *options, int *status);

#endif
