#include "runtime/hotspot/executors.h"

#include "runtime/hotspot/collections.h"
#include "runtime/hotspot/threads.h"

#define EXECUTOR CONCURRENT_PACKAGE "ThreadPoolExecutor"
#define COMPLETABLE CONCURRENT_PACKAGE "CompletableFuture"

enum { MOST_SLOTS = 1 << 16, MOST_WAITERS = 16, SLOTS_PER_BEAT = 1024 };

void executors_deinit(struct executors *executors)
{
    free(executors->pools);
    table_deinit(&executors->pool_by_blocker);
}

static uint64_t executor_of(struct java_heap *heap, const struct known_thread *thread)
{
    const uint64_t worker = java_reference(
        heap, java_thread_field(heap, java_thread_object(heap, thread), "task", "target"));
    return java_follow(heap, worker, EXECUTOR "$Worker", "this$0");
}

/* An executor starts threads up to its core size, and more only when its queue is full. */
static struct lock_pool describe(struct java_heap *heap, uint64_t executor, bool queue_is_bounded)
{
    enum { COUNT_MASK = (1 << 29) - 1 };
    const uint64_t control = java_follow(heap, executor, EXECUTOR, "ctl");
    const uint32_t size =
        java_number(heap, control, CONCURRENT_PACKAGE "atomic/AtomicInteger", "value", 4) &
        COUNT_MASK;
    const uint64_t most = java_number(heap, executor, EXECUTOR,
                                      queue_is_bounded ? "maximumPoolSize" : "corePoolSize", 4);
    return (struct lock_pool){.id = executor, .size = size, .may_grow = size < most};
}

/* Whatever else depends on a CompletableFuture may be a timer that will complete it. So its waiters
 * count only if there is nothing but them. */
static void add_signallers(struct executors *executors, struct java_heap *heap, uint64_t item)
{
    const uint64_t supplied = java_field(heap, item, COMPLETABLE "$AsyncSupply", "dep");
    const uint64_t future = java_reference(
        heap, supplied ? supplied : java_field(heap, item, COMPLETABLE "$AsyncRun", "dep"));
    uint64_t waiters[MOST_WAITERS];
    size_t count = 0;
    for (uint64_t next = java_follow(heap, future, COMPLETABLE, "stack"); next;
         next = java_follow(heap, next, COMPLETABLE "$Completion", "next")) {
        if (count == MOST_WAITERS || !java_field(heap, next, SIGNALLER_CLASS, "thread"))
            return;
        waiters[count++] = next;
    }
    for (size_t i = 0; i < count; i++)
        if (table_find(&executors->pool_by_blocker, waiters[i]) == NOT_FOUND)
            table_add(&executors->pool_by_blocker, waiters[i], executors->pool_count - 1);
}

static void add_executor(struct executors *executors, struct java_heap *heap, uint64_t executor)
{
    struct queue_cursor queue =
        java_queue_cursor(heap, java_follow(heap, executor, EXECUTOR, "workQueue"));
    *PUSH(executors->pools, executors->pool_count) = describe(heap, executor, queue.is_bounded);
    for (uint64_t item; executors->slots_read < MOST_SLOTS && java_queue_next(&queue, &item);) {
        if (++executors->slots_read % SLOTS_PER_BEAT == 0)
            inspection_beat(heap->vm->inspection);
        if (!java_field(heap, item, FUTURE_CLASS, "runner"))
            add_signallers(executors, heap, item);
        else if (table_find(&executors->pool_by_blocker, item) == NOT_FOUND)
            table_add(&executors->pool_by_blocker, item, executors->pool_count - 1);
    }
}

static void read_executors(struct executors *executors, struct java_heap *heap)
{
    const struct roster *roster = &heap->vm->inspection->roster;
    struct table seen = {0};
    for (const struct known_thread *known = roster->items;
         known && known < roster->items + roster->count; known++) {
        inspection_beat(heap->vm->inspection);
        const uint64_t executor = known->address && known->thread ? executor_of(heap, known) : 0;
        if (!executor)
            continue;
        known->thread->runtime.pool = executor;
        if (table_add_new(&seen, executor))
            add_executor(executors, heap, executor);
    }
    table_deinit(&seen);
    executors->were_read = true;
}

const struct lock_pool *executors_find(struct executors *executors, struct java_heap *heap,
                                       uint64_t blocker)
{
    if (!executors->were_read)
        read_executors(executors, heap);
    const size_t index = table_find(&executors->pool_by_blocker, blocker);
    if (index == NOT_FOUND && executors->slots_read == MOST_SLOTS)
        inspection_note(heap->vm->inspection,
                        "only %d entries of its executors' queues were searched, so a future may "
                        "lack its executor",
                        MOST_SLOTS);
    return index == NOT_FOUND ? NULL : &executors->pools[index];
}
