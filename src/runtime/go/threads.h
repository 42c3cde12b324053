/* Ties goroutines to the threads that run them.
 *
 * A goroutine whose thread was not captured is left as it is. */
#ifndef USTACK_RUNTIME_GO_THREADS_H
#define USTACK_RUNTIME_GO_THREADS_H

#include "runtime/go/goroutine.h"

/* Sets the goroutine's tid, and gives a running one its thread's frames. It may also complete that
 * thread's stack, across a switch of stacks that only the runtime's heap records. */
void go_join_thread(struct go_census *census, uint64_t address, struct goroutine *goroutine);

#endif
