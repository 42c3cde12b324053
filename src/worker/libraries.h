/* The libraries that only workers need. Loading them would double the time that ustack takes to
 * start, so they are not linked: a worker loads them while its parent captures. */
#ifndef USTACK_WORKER_LIBRARIES_H
#define USTACK_WORKER_LIBRARIES_H

#include "unwind/walk.h"

/* Returns NULL, or the loader's reason for failing. The static build has nothing to load. */
const char *worker_libraries_load(const struct unwind_settings *settings);

#endif
