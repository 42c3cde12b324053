/* Lists the memory to copy, beyond the top of the stack, when a thread is captured a second time.
 */
#ifndef USTACK_CAPTURE_COPY_PLAN_H
#define USTACK_CAPTURE_COPY_PLAN_H

#include "capture/remote.h"

struct copy_plan {
    struct range *ranges;
    size_t count;
    size_t size; /* of them all */
};

/* Plans for all that the thread's stack copy holds, and for the address where its walk ran out. */
struct copy_plan copy_plan_for(const struct process *process, const struct thread *thread);
/* Returns the part of a planned range that `window`, which is copied anyway, leaves out. A range
 * that reaches past both of its ends stays whole. */
struct range copy_plan_rest(struct range planned, struct range window);

#endif
