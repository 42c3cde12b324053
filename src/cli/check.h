/* Finds command lines whose parts are valid but do not go together. The rest of ustack relies on
 * these checks, and does not repeat them. */
#ifndef USTACK_CLI_CHECK_H
#define USTACK_CLI_CHECK_H

#include "cli/options.h"

/* `given` is a mask of OPTION_BIT(). Returns false with `error` set for the first conflict. */
bool options_check(const struct options *options, uint64_t given, struct error *error);

#endif
