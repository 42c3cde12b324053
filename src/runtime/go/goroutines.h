/* Lists a process's goroutines, without stopping it. */
#ifndef USTACK_RUNTIME_GO_GOROUTINES_H
#define USTACK_RUNTIME_GO_GOROUTINES_H

#include "runtime/runtime.h"

void go_inspect(struct inspection *inspection);

#endif
