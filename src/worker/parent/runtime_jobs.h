/* Has the workers read the language runtimes in each process that has one. A reply replaces the
 * process's tasks, and its threads' stacks and locks. A process whose job fails keeps its native
 * stacks, and gets a note. */
#ifndef USTACK_WORKER_PARENT_RUNTIME_JOBS_H
#define USTACK_WORKER_PARENT_RUNTIME_JOBS_H

#include "worker/parent/workers.h"

/* Sets `awaits_inspection`. Call it once the native stacks are whole. */
void choose_processes_to_inspect(struct snapshot *snapshot);
/* Inspects the processes that await it. One for which the reply is heap plans gets only those, and
 * awaits another inspection. Returns false if the deadline cut it short. */
bool inspect_runtimes(struct workers *workers, struct deadline deadline);

#endif
