/* Names what Python threads wait for: the GIL, a Lock, an RLock, a Condition or another thread. */
#ifndef USTACK_RUNTIME_PYTHON_LOCKS_H
#define USTACK_RUNTIME_PYTHON_LOCKS_H

#include "runtime/python/threads.h"

/* Call it after python_read_stacks(). It also finds the GIL's holder. */
void python_read_locks(struct python *python, const struct python_threads *threads);

#endif
