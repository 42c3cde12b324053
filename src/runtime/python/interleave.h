/* Puts Python frames at their places among a thread's native ones. */
#ifndef USTACK_RUNTIME_PYTHON_INTERLEAVE_H
#define USTACK_RUNTIME_PYTHON_INTERLEAVE_H

#include "runtime/python/frames.h"

/* What is known about Python frames that were read later than the native ones. */
struct python_certainty {
    size_t unconfirmed; /* this many of the innermost Python frames may be false */
    size_t replaced;    /* this many of the innermost native frames may have returned since */
};

/* Counts the innermost native frames whose return addresses are no longer on the stack. */
size_t python_count_returned(struct python *python, const struct thread *thread);
/* Moves the places of `frames` into the thread's stack. */
void python_interleave(const struct python *python, struct thread *thread,
                       struct python_frames *frames, struct python_certainty certainty);

#endif
