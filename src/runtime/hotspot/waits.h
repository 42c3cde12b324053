/* What a Java thread waits for, whether it is a platform thread or a virtual one: a monitor, a
 * class, or the object that it has parked on, which Java calls its blocker.
 *
 * `struct java_waits` borrows the heap and owns the rest, which starts zeroed. */
#ifndef USTACK_RUNTIME_HOTSPOT_WAITS_H
#define USTACK_RUNTIME_HOTSPOT_WAITS_H

#include "runtime/hotspot/executors.h"
#include "runtime/hotspot/monitors.h"

struct java_waits {
    struct java_heap *heap;
    struct executors executors;
    struct virtual_owners monitor_owners;
    /* The objects of the virtual threads that locks and futures have named, each once. */
    uint64_t *virtual_holders;
    size_t virtual_holder_count;
    struct table virtual_holder_ids;
};

void java_waits_deinit(struct java_waits *waits);
/* Changes nothing unless the thread waits for a monitor, a class, an owned lock or a future. */
void java_thread_lock(struct java_waits *waits, const struct known_thread *thread,
                      struct lock *lock);
/* Takes a Thread object and its blocker. Returns false, and leaves the lock alone, unless that is
 * an owned lock or a future. */
bool java_blocker_lock(struct java_waits *waits, uint64_t waiter, uint64_t blocker,
                       struct lock *lock);
/* Tells whether java_blocker_lock() could find anything in this blocker. */
bool java_blocker_has_holder(struct java_heap *heap, uint64_t blocker);
/* No kernel counts the runs of a virtual thread. This returns evidence that serves instead: it
 * changes when the blocker is handed over, even to the same owner, or is moved by the collector. */
struct lock_evidence java_blocker_evidence(struct java_heap *heap, const struct lock *lock);

#endif
