/* Finds the `with` and `async with` statements that a thread or a task is inside. Each leaves its
 * manager's __exit__ on its frame's stack of values, which is a claim on that manager.
 *
 * A bare acquire() and an ExitStack leave nothing to find. Nonsense fails the heap. Whether the
 * frames are sure is for the caller to prove. */
#ifndef USTACK_RUNTIME_PYTHON_WITH_H
#define USTACK_RUNTIME_PYTHON_WITH_H

#include "runtime/kit/claims.h"
#include "runtime/python/objects.h"

/* Its user frees `items`, in which only `lock` and `evidence` are set. */
struct python_claims {
    struct claim *items;
    size_t count;
};

/* The frames may be running or suspended, and need no places. A claim is on a manager of any type.
 * But a Condition stands for its lock, unless the frames wait on it, and a manager that was made
 * from a generator stands for the statements in that. */
struct python_claims python_read_claims(struct python *python, const struct chain *frames);

#endif
