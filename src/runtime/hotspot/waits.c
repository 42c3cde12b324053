#include "runtime/hotspot/waits.h"

#include "runtime/hotspot/class_init.h"
#include "runtime/hotspot/threads.h"
#include "runtime/kit/locks.h"

#define SYNCHRONIZER(kind) CONCURRENT_PACKAGE "locks/Abstract" kind "Synchronizer"

static const struct lock_kind java_lock = {
    .use = LOCK_HELD, .keyword = "java-lock", .name = "Java lock"};
static const struct lock_kind java_future = {
    .use = LOCK_FUTURE, .keyword = "java-future", .name = "Java future"};

void java_waits_deinit(struct java_waits *waits)
{
    executors_deinit(&waits->executors);
    table_deinit(&waits->monitor_owners.ids);
    table_deinit(&waits->monitor_owners.id_by_locked_object);
    table_deinit(&waits->virtual_holder_ids);
    free(waits->virtual_holders);
}

static struct lock_evidence field_evidence(struct java_heap *heap, uint64_t field)
{
    return heap_evidence(heap->vm->heap, field, java_reference_size(heap));
}

/* `field` refers to the holder's Thread object. */
static void set_holder(struct java_waits *waits, struct lock *lock, uint64_t field)
{
    struct java_heap *heap = waits->heap;
    const uint64_t holder = java_reference(heap, field), id = java_virtual_id(heap, holder);
    const struct known_thread *thread = id ? NULL : java_platform_thread(heap, holder);
    if (id)
        lock_set_holding_task(lock, id, field_evidence(heap, field));
    else if (thread)
        lock_set_holder(lock, thread->tid, field_evidence(heap, field));
    if (id && table_add_new(&waits->virtual_holder_ids, id))
        *PUSH(waits->virtual_holders, waits->virtual_holder_count) = holder;
}

/* Semaphores and latches have the same base class as locks, but never an owner. */
static uint64_t owner_field(struct java_heap *heap, uint64_t blocker)
{
    const uint64_t field =
        java_field(heap, blocker, SYNCHRONIZER("Ownable"), "exclusiveOwnerThread");
    return field && java_reference(heap, field) ? field : 0;
}

static uint64_t future_field(struct java_heap *heap, uint64_t blocker)
{
    const uint64_t runner = java_field(heap, blocker, FUTURE_CLASS, "runner");
    return runner ? runner : java_field(heap, blocker, SIGNALLER_CLASS, "thread");
}

bool java_blocker_has_holder(struct java_heap *heap, uint64_t blocker)
{
    return owner_field(heap, blocker) || future_field(heap, blocker);
}

static bool find_future(struct java_waits *waits, uint64_t blocker, struct lock *lock)
{
    struct java_heap *heap = waits->heap;
    const uint64_t field = future_field(heap, blocker);
    if (!field)
        return false;
    *lock = (struct lock){.kind = java_future, .address = blocker};
    if (java_field(heap, blocker, FUTURE_CLASS, "runner") && java_reference(heap, field)) {
        set_holder(waits, lock, field);
        return true;
    }
    const struct lock_pool *pool = executors_find(&waits->executors, heap, blocker);
    if (pool)
        lock_set_pool(lock, *pool, field_evidence(heap, field));
    return true;
}

bool java_blocker_lock(struct java_waits *waits, uint64_t waiter, uint64_t blocker,
                       struct lock *lock)
{
    const uint64_t field = owner_field(waits->heap, blocker);
    if (!field)
        return find_future(waits, blocker, lock);
    *lock = (struct lock){.kind = java_lock, .address = blocker};
    /* A thread keeps its blocker for a moment after it has taken the lock. */
    if (java_reference(waits->heap, field) == waiter)
        lock->holder = HOLDER_CHANGING;
    else
        set_holder(waits, lock, field);
    return true;
}

/* The header shows a move, and the head of a lock's queue is new after each handover. The queue's
 * tail lies after it, and is left out because new waiters change that. */
struct lock_evidence java_blocker_evidence(struct java_heap *heap, const struct lock *lock)
{
    const uint64_t blocker = lock->address;
    const uint64_t head = max_u64(java_field(heap, blocker, SYNCHRONIZER("Queued"), "head"),
                                  java_field(heap, blocker, SYNCHRONIZER("QueuedLong"), "head"));
    const uint64_t size =
        max_u64(head, lock->evidence.address) + java_reference_size(heap) - blocker;
    return lock->evidence.size && size <= LONGEST_EVIDENCE && !java_was_moved(heap, blocker)
               ? heap_evidence(heap->vm->heap, blocker, (uint8_t)size)
               : (struct lock_evidence){0};
}

void java_thread_lock(struct java_waits *waits, const struct known_thread *thread,
                      struct lock *lock)
{
    struct java_heap *heap = waits->heap;
    if (java_monitor_of_thread(heap, &waits->monitor_owners, thread, lock) ||
        java_awaited_class(heap, thread, lock))
        return;
    const uint64_t waiter = java_current_thread(heap, thread);
    java_blocker_lock(waits, waiter, java_follow(heap, waiter, THREAD_CLASS, "parkBlocker"), lock);
}
