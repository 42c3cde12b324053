#include "runtime/hotspot/monitors.h"

#include "runtime/hotspot/threads.h"
#include "runtime/kit/locks.h"

enum { ANONYMOUS_OWNER = 1, LOCK_STACK_CAPACITY = 8, STATUS_BLOCKED_ON_MONITOR = 0x401 };

static const struct lock_kind java_monitor = {
    .use = LOCK_HELD, .keyword = "java-monitor", .name = "Java monitor"};

static bool has_on_stack(struct vm *vm, const struct known_thread *thread, uint64_t address)
{
    return vm_read(vm, thread->address, "JavaThread::_stack_base") - 1 - address <
           vm_read(vm, thread->address, "JavaThread::_stack_size");
}

static uint64_t object_of(struct java_heap *heap, uint64_t monitor)
{
    enum { FIRST_WITH_HANDLE = 16 };
    return java_handle(heap, monitor + vm_value(heap->vm, "ObjectMonitor::_object"),
                       heap->vm->version >= FIRST_WITH_HANDLE);
}

/* The monitor's own reference may be stale after a collection, but then the object's header may
 * still point to the monitor. */
bool java_monitor_is_of(struct java_heap *heap, uint64_t monitor, uint64_t object)
{
    enum { HEADER_HAS_MONITOR = 2 };
    return object && (object == object_of(heap, monitor) ||
                      heap_word(heap->vm->heap, object) == (monitor | HEADER_HAS_MONITOR));
}

static bool has_on_lock_stack(struct java_heap *heap, const struct known_thread *thread,
                              uint64_t monitor)
{
    struct vm *vm = heap->vm;
    const uint64_t stack = thread->address + vm_value(vm, "JavaThread::_lock_stack");
    const uint64_t first = stack + vm_value(vm, "LockStack::_base[0]");
    const uint64_t top = thread->address + vm_read(vm, stack, "LockStack::_top");
    for (uint64_t i = 0; i < LOCK_STACK_CAPACITY && first + i * VM_WORD < top; i++)
        if (java_monitor_is_of(heap, monitor, heap_word(vm->heap, first + i * VM_WORD)))
            return true;
    return false;
}

/* A thread that locked the object before it had a monitor is not named in the monitor. It has left
 * an address in its own stack there, or else keeps the object on a list of its own. */
static const struct known_thread *find_first_locker(struct java_heap *heap, uint64_t monitor,
                                                    uint64_t word)
{
    struct vm *vm = heap->vm;
    const bool anonymous = word == ANONYMOUS_OWNER;
    const uint64_t slot = anonymous && vm_has(vm, "ObjectMonitor::_stack_locker")
                              ? vm_read(vm, monitor, "ObjectMonitor::_stack_locker")
                              : word;
    const struct roster *roster = &vm->inspection->roster;
    for (const struct known_thread *known = roster->items;
         known && known < roster->items + roster->count; known++)
        if (known->address && (has_on_stack(vm, known, slot) ||
                               (anonymous && has_on_lock_stack(heap, known, monitor))))
            return known;
    return NULL;
}

/* The search through all threads is remembered, since many may wait for the same monitor. */
static const struct known_thread *monitor_owner(struct java_heap *heap, uint64_t monitor,
                                                uint64_t word)
{
    struct roster *roster = &heap->vm->inspection->roster;
    const uint64_t key = hash_integer(monitor, word);
    const struct known_thread *owner = roster_find(roster, BY_OWNER, word);
    if (owner || !word || (owner = roster_find(roster, BY_OWNER, key)))
        return owner;
    owner = find_first_locker(heap, monitor, word);
    if (owner)
        roster_link(roster, owner, BY_OWNER, key);
    return owner;
}

/* Returns the id of the virtual thread that owns the monitor, or 0. */
static uint64_t virtual_owner(struct java_heap *heap, const struct virtual_owners *owners,
                              uint64_t monitor, uint64_t word)
{
    if (!vm_has(heap->vm, "JavaThread::_monitor_owner_id"))
        return 0;
    if (word != ANONYMOUS_OWNER)
        return table_find(&owners->ids, word) == NOT_FOUND ? 0 : word;
    const uint64_t object = object_of(heap, monitor);
    const size_t id = object ? table_find(&owners->id_by_locked_object, object) : NOT_FOUND;
    return id == NOT_FOUND ? 0 : id;
}

/* `waiter` is NULL for a virtual thread that is on no carrier. */
static struct lock monitor_lock(struct java_heap *heap, const struct virtual_owners *owners,
                                const struct known_thread *waiter, uint64_t monitor)
{
    struct vm *vm = heap->vm;
    const struct lock_evidence word =
        heap_evidence(vm->heap, monitor + vm_value(vm, "ObjectMonitor::_owner"), VM_WORD);
    const uint64_t task = virtual_owner(heap, owners, monitor, word.value);
    const struct known_thread *owner = task ? roster_find(&vm->inspection->roster, BY_OWNER, task)
                                            : monitor_owner(heap, monitor, word.value);
    struct lock lock = {.kind = java_monitor, .address = monitor, .wakes_often = waiter != NULL};
    if ((owner && owner == waiter) || !word.value)
        lock.holder = HOLDER_CHANGING;
    else if (task)
        lock_set_holding_task(&lock, task, word);
    else if (owner)
        lock_set_holder(&lock, owner->tid, word);
    return lock;
}

/* A thread in Object.wait() that has been notified must take the monitor back before it returns. */
static bool was_notified(struct java_heap *heap, const struct known_thread *thread)
{
    const uint64_t status =
        java_thread_field(heap, java_thread_object(heap, thread), "threadStatus", "threadStatus");
    return heap_integer(heap->vm->heap, status, 4) == STATUS_BLOCKED_ON_MONITOR;
}

bool java_monitor_of_thread(struct java_heap *heap, const struct virtual_owners *owners,
                            const struct known_thread *thread, struct lock *lock)
{
    struct vm *vm = heap->vm;
    const struct lock_evidence entering = heap_evidence(
        vm->heap, thread->address + vm_value(vm, "JavaThread::_current_pending_monitor"), VM_WORD);
    const uint64_t awaited = vm_read(vm, thread->address, "JavaThread::_current_waiting_monitor");
    if (!entering.value && !(awaited && was_notified(heap, thread)))
        return false;
    *lock = monitor_lock(heap, owners, thread, entering.value ? entering.value : awaited);
    if (entering.value)
        lock->waiting = entering;
    return true;
}

void java_monitors_name_virtual_owners(struct java_heap *heap, const struct virtual_owners *owners)
{
    const struct inspection *inspection = heap->vm->inspection;
    for (size_t i = 0; owners->ids.count && i < inspection->process->thread_count; i++) {
        const struct known_thread *waiter = &inspection->roster.items[i];
        struct lock *lock = &waiter->thread->wait.lock;
        if (text_equal(lock->kind.keyword, java_monitor.keyword))
            java_monitor_of_thread(heap, owners, waiter, lock);
    }
}

/* The VM does not describe its record of a waiter. It has a handle for the thread and then the
 * monitor, so the handle confirms the layout. The VM clears it when the wait ends. */
bool java_monitor_of_virtual(struct java_heap *heap, const struct virtual_owners *owners,
                             uint64_t thread, struct lock *lock)
{
    enum { HANDLE_AT = 3 * VM_WORD, MONITOR_AT = 4 * VM_WORD };
    struct heap *memory = heap->vm->heap;
    const uint64_t record =
        java_number(heap, thread, VIRTUAL_THREAD_CLASS, "objectWaiter", VM_WORD);
    const uint64_t handle = heap_word(memory, record + HANDLE_AT);
    if (java_root(heap, handle) != thread)
        return false;
    *lock = monitor_lock(heap, owners, NULL, heap_word(memory, record + MONITOR_AT));
    lock->waiting = heap_evidence(memory, handle, VM_WORD);
    if (lock->owner_task == java_virtual_id(heap, thread))
        lock_forget_holder(lock);
    return true;
}
