/* Names what Python threads wait for: the GIL, a Lock, an RLock, a Condition or another thread.
 *
 * A wait that is not recognised keeps the lock that the C library's hook found. */
#ifndef USTACK_RUNTIME_PYTHON_LOCKS_H
#define USTACK_RUNTIME_PYTHON_LOCKS_H

#include "runtime/python/reader.h"

/* Call it after interpreter_read_stacks(). It also finds the GIL's holder. */
void python_read_locks(struct python *python);
/* Counts the turns at the GIL, as `struct turns` asks. */
uint64_t python_count_turns(struct turns *turns, const struct known_thread *known);

#endif
