/* Lists a process's goroutines, without stopping it.
 *
 * This is Go's `inspect` hook. It adds to the process's tasks, may complete threads' stacks, and
 * counts in a note the goroutines that it could not read. */
#ifndef USTACK_RUNTIME_GO_GOROUTINES_H
#define USTACK_RUNTIME_GO_GOROUTINES_H

#include "runtime/runtime.h"

void go_inspect(struct inspection *inspection);

#endif
