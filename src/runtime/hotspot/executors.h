/* Finds the ThreadPoolExecutor in whose queue a future's work lies.
 *
 * The executors are read at the first question, which also labels their threads with their pool.
 * Start `struct executors` zeroed. It owns its tables. */
#ifndef USTACK_RUNTIME_HOTSPOT_EXECUTORS_H
#define USTACK_RUNTIME_HOTSPOT_EXECUTORS_H

#include "runtime/hotspot/java_heap.h"

#define FUTURE_CLASS CONCURRENT_PACKAGE "FutureTask"
/* A thread that waits for a CompletableFuture parks on one of these, which is its own. */
#define SIGNALLER_CLASS CONCURRENT_PACKAGE "CompletableFuture$Signaller"

struct executors {
    bool were_read;
    size_t slots_read;
    struct lock_pool *pools;
    size_t pool_count;
    struct table pool_by_blocker;
};

void executors_deinit(struct executors *executors);
/* `blocker` is what a thread has parked on. Returns NULL if no queue has its work, and leaves a
 * note if that is because the search stopped early. */
const struct lock_pool *executors_find(struct executors *executors, struct java_heap *heap,
                                       uint64_t blocker);

#endif
