/* Follows a coroutine's chain of `await`, through generators and their wrappers.
 *
 * Addresses are untrusted, and nonsense fails the heap. */
#ifndef USTACK_RUNTIME_PYTHON_AWAITS_H
#define USTACK_RUNTIME_PYTHON_AWAITS_H

#include "runtime/python/objects.h"

enum coroutine_state {
    COROUTINE_FOREIGN, /* it is not the interpreter's, as Cython's are not, and has no frame */
    COROUTINE_NEW,
    COROUTINE_SUSPENDED,
    COROUTINE_RUNNING,
    COROUTINE_FINISHED,
};

/* Appends the frames of one that is new or suspended, innermost first and without their places. */
enum coroutine_state python_read_awaits(struct python *python, uint64_t coroutine,
                                        struct chain *frames);
/* Returns the address of a byte that changes when a running coroutine stops running, or 0. */
uint64_t python_running_mark(struct python *python, uint64_t coroutine);

#endif
