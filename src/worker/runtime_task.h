/* Has the workers read the language runtimes in each process that has one. */
#ifndef USTACK_WORKER_RUNTIME_TASK_H
#define USTACK_WORKER_RUNTIME_TASK_H

#include "worker/workers.h"

/* Call this once the native stacks are whole. Returns false if the deadline cut it short. */
bool inspect_runtimes(struct workers *workers, struct deadline deadline);

/* Writes what an inspection may have changed in a process. The worker replies with this. */
void encode_inspected(struct buffer *out, const struct process *process);

#endif
