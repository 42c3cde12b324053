/* The kinds of wait that several runtimes have, and a way to name a lock's holder that the second
 * look can check.
 *
 * A heap is read long after the waiter was captured, so a holder counts only together with the word
 * that named it. The parent reads that word again before it reports a deadlock. */
#ifndef USTACK_RUNTIME_KIT_LOCKS_H
#define USTACK_RUNTIME_KIT_LOCKS_H

#include "model/lock.h"
#include "runtime/kit/heap.h"

extern const struct lock_kind lock_word, lock_join, lock_condition, lock_semaphore;

static inline struct lock_evidence heap_evidence(struct heap *heap, uint64_t address, uint8_t size)
{
    return (struct lock_evidence){address, heap_integer(heap, address, size), size};
}

/* `tid` is in the target's own PID namespace, and must not be 0. */
static inline void lock_set_holder(struct lock *lock, int32_t tid, struct lock_evidence evidence)
{
    lock->holder = HOLDER_THREAD;
    lock->owner = tid;
    lock->evidence = evidence;
}

#endif
