/* --save-core, and the gcore personality. */
#ifndef USTACK_SAVE_CORE_H
#define USTACK_SAVE_CORE_H

#include "options.h"

/* Returns the exit status. */
int save_cores(const struct options *options);

#endif
