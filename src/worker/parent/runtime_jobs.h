/* Has the workers read the language runtimes in each process that has one. */
#ifndef USTACK_WORKER_PARENT_RUNTIME_JOBS_H
#define USTACK_WORKER_PARENT_RUNTIME_JOBS_H

#include "worker/parent/workers.h"

/* Call this once the native stacks are whole. Returns false if the deadline cut it short. */
bool inspect_runtimes(struct workers *workers, struct deadline deadline);

#endif
