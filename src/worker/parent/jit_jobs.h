/* Makes modules of the generated code that processes have registered through gdb's JIT interface.
 * Only processes with a frame outside their modules are looked at, and only the code that some word
 * of a stack points into is read. The snapshot owns the images. If a job fails, the stacks stay as
 * they were. */
#ifndef USTACK_WORKER_PARENT_JIT_JOBS_H
#define USTACK_WORKER_PARENT_JIT_JOBS_H

#include "worker/parent/workers.h"

/* Returns whether any module was added. The stacks that need them become END_NONE. */
bool add_jit_modules(struct workers *workers, struct deadline deadline);

#endif
