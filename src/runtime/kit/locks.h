/* The kinds of wait that several runtimes have, and a way to name a lock's holder that the second
 * look can check.
 *
 * A heap is read long after the waiter was captured, so a holder counts only together with the word
 * that named it. The parent reads that word again before it reports a deadlock. */
#ifndef USTACK_RUNTIME_KIT_LOCKS_H
#define USTACK_RUNTIME_KIT_LOCKS_H

#include "model/lock.h"
#include "runtime/kit/inspection.h"

extern const struct lock_kind lock_word, lock_join, lock_condition, lock_semaphore;

/* The size is at most LONGEST_EVIDENCE. */
struct lock_evidence heap_evidence(struct heap *heap, uint64_t address, uint8_t size);

/* `tid` is in the target's own PID namespace, and must not be 0. */
static inline void lock_set_holder(struct lock *lock, int32_t tid, struct lock_evidence evidence)
{
    lock->holder = HOLDER_THREAD;
    lock->owner = tid;
    lock->evidence = evidence;
}

/* `id` must not be 0. */
static inline void lock_set_holding_task(struct lock *lock, uint64_t id,
                                         struct lock_evidence evidence)
{
    lock->holder = HOLDER_TASK;
    lock->owner_task = id;
    lock->evidence = evidence;
}

/* The evidence must change when a thread takes the work, or when that is done. */
static inline void lock_set_pool(struct lock *lock, struct lock_pool pool,
                                 struct lock_evidence evidence)
{
    lock->holder = HOLDER_POOL;
    lock->pool = pool;
    lock->evidence = evidence;
}

static inline void lock_forget_holder(struct lock *lock)
{
    *lock = (struct lock){.kind = lock->kind, .address = lock->address, .holder = HOLDER_CHANGING};
}

/* A name that is too long keeps its end. NULL is no name. */
void lock_set_subject(struct lock *lock, const char *name);
/* Reads the `evidence` and `waiting` of all these tasks' waits again, and sets `confirmed` in each
 * that has both and is unchanged. */
void locks_confirm(const struct inspection *inspection, struct wait *const *waits, size_t count);

#endif
