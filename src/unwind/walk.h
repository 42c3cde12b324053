/* Walks a thread's stack. Its inputs are registers, the thread's stack copy and the modules'
 * files, and all of them are untrusted, so it runs in a worker.
 *
 * A walk never fails: it returns the frames that it found, and `stack.end` says why there are no
 * more. It opens files as it meets them, and may grow the stack copy through the request's
 * supply. */
#ifndef USTACK_UNWIND_WALK_H
#define USTACK_UNWIND_WALK_H

#include "unwind/step.h"

/* The caller owns the result. The thread's own `stack` is neither read nor changed. */
struct stack unwind_thread(struct unwinder_state *state, struct walk_request *request);
/* For a runtime that walks its own frames: appends those from `at` on, up to and including the
 * first in generated code. Tells whether it got there, and then moves `at` to that last frame. */
bool unwind_up_to_generated_code(const struct walk *walk, struct cursor *at, struct stack *stack);
/* Loads the tables of all the process's modules now, so that no thread need be held meanwhile. */
void unwind_prepare(struct unwinder_state *state, const struct process *process);

#endif
