#include "runtime/hotspot/threads.h"

#include "runtime/kit/locks.h"

#define THREAD_CLASS "java/lang/Thread"

enum { ANONYMOUS_OWNER = 1, LOCK_STACK_CAPACITY = 8, STATUS_BLOCKED_ON_MONITOR = 0x401 };

enum { LISTING_ATTEMPTS = 8, MOST_NEWER_THREADS = 1024 };

static const struct lock_kind java_monitor = {
    .use = LOCK_HELD, .keyword = "java-monitor", .name = "Java monitor"};
static const struct lock_kind java_lock = {
    .use = LOCK_HELD, .keyword = "java-lock", .name = "Java lock"};

static uint64_t tid_of(struct vm *vm, uint64_t address)
{
    return (uint32_t)vm_read(vm, vm_read(vm, address, "JavaThread::_osthread"),
                             "OSThread::_thread_id");
}

static bool add_thread(struct vm *vm, uint64_t address)
{
    struct roster *roster = &vm->inspection->roster;
    const struct known_thread *known = roster_enrol(roster, tid_of(vm, address), address);
    if (known)
        roster_link(roster, known, BY_OWNER,
                    vm_has(vm, "JavaThread::_monitor_owner_id")
                        ? vm_read(vm, address, "JavaThread::_monitor_owner_id")
                        : address);
    return known;
}

static void list_linked_threads(struct vm *vm, size_t most, struct buffer *addresses)
{
    for (uint64_t next = vm_read_static(vm, "Threads::_thread_list");
         next && addresses->size < most * VM_WORD; next = vm_read(vm, next, "JavaThread::_next"))
        buffer_add_integer(addresses, next, VM_WORD);
}

static void list_thread_array(struct vm *vm, size_t most, struct buffer *addresses)
{
    const uint64_t list = vm_read_static(vm, "ThreadsSMRSupport::_java_thread_list");
    const size_t size =
        min_size((uint32_t)vm_read(vm, list, "ThreadsList::_length"), most) * VM_WORD;
    if (size && heap_read(vm->heap, vm_read(vm, list, "ThreadsList::_threads"),
                          buffer_reserve(addresses, size), size))
        addresses->size = size;
}

static struct buffer list_addresses_afresh(struct vm *vm, size_t most)
{
    struct buffer addresses = {0};
    heap_forget(vm->heap);
    if (vm_has(vm, "Threads::_thread_list"))
        list_linked_threads(vm, most, &addresses);
    else
        list_thread_array(vm, most, &addresses);
    return addresses;
}

/* Whenever a thread starts or ends, the VM frees the list or a link of it, perhaps while we follow
 * it. So it is read until two readings agree. If none do, the threads of all of them count. */
bool java_threads_list(struct vm *vm)
{
    const size_t most = vm->inspection->process->thread_count + MOST_NEWER_THREADS;
    AUTO_BUFFER struct buffer all = {0};
    AUTO_BUFFER struct buffer last = {0};
    bool agree = false, found = false;
    for (int attempt = 0; attempt < LISTING_ATTEMPTS && !agree; attempt++) {
        AUTO_BUFFER struct buffer now = list_addresses_afresh(vm, most);
        agree = now.size && span_equal(buffer_span(&now), buffer_span(&last));
        buffer_add(&all, now.data, now.size);
        SWAP(now, last);
    }
    const struct span addresses = buffer_span(agree ? &last : &all);
    for (size_t at = 0; at < addresses.size; at += VM_WORD)
        found |= add_thread(vm, span_integer(addresses, at, VM_WORD));
    return found;
}

/* Returns 0 unless the Thread object points back to the thread. */
static uint64_t thread_object(struct java_heap *heap, const struct known_thread *thread)
{
    enum { FIRST_WITH_HANDLE = 16 };
    struct vm *vm = heap->vm;
    const uint64_t field = thread->address + vm_value(vm, "JavaThread::_threadObj");
    const uint64_t object =
        java_root(heap, vm->version >= FIRST_WITH_HANDLE ? heap_word(vm->heap, field) : field);
    const uint64_t back = java_field(heap, object, THREAD_CLASS, "eetop");
    return heap_word(vm->heap, back) == thread->address ? object : 0;
}

static uint64_t follow_thread_field(struct java_heap *heap, uint64_t object, const char *field)
{
    return java_reference(heap, java_field(heap, object, THREAD_CLASS, field));
}

char *java_thread_name(struct java_heap *heap, const struct known_thread *thread)
{
    return java_text(heap, follow_thread_field(heap, thread_object(heap, thread), "name"));
}

static bool has_on_stack(struct vm *vm, const struct known_thread *thread, uint64_t address)
{
    return vm_read(vm, thread->address, "JavaThread::_stack_base") - 1 - address <
           vm_read(vm, thread->address, "JavaThread::_stack_size");
}

/* The monitor's own reference may be stale after a collection, but then the object's header may
 * still point to the monitor. */
static bool is_object_of(struct java_heap *heap, uint64_t object, uint64_t monitor)
{
    enum { HEADER_HAS_MONITOR = 2 };
    struct vm *vm = heap->vm;
    return object && (object == java_root(heap, vm_read(vm, monitor, "ObjectMonitor::_object")) ||
                      heap_word(vm->heap, object) == (monitor | HEADER_HAS_MONITOR));
}

static bool has_on_lock_stack(struct java_heap *heap, const struct known_thread *thread,
                              uint64_t monitor)
{
    struct vm *vm = heap->vm;
    const uint64_t stack = thread->address + vm_value(vm, "JavaThread::_lock_stack");
    const uint64_t first = stack + vm_value(vm, "LockStack::_base[0]");
    const uint64_t top = thread->address + vm_read(vm, stack, "LockStack::_top");
    for (uint64_t i = 0; i < LOCK_STACK_CAPACITY && first + i * VM_WORD < top; i++)
        if (is_object_of(heap, heap_word(vm->heap, first + i * VM_WORD), monitor))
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
    for (const struct known_thread *known = roster->items; known < roster->items + roster->count;
         known++)
        if (known->address && (has_on_stack(vm, known, slot) ||
                               (anonymous && has_on_lock_stack(heap, known, monitor))))
            return known;
    return NULL;
}

static void set_owner(struct lock *lock, const struct known_thread *waiter,
                      const struct known_thread *owner, struct lock_evidence evidence)
{
    if (owner == waiter || !evidence.value)
        lock->holder = HOLDER_CHANGING;
    else if (owner)
        lock_set_holder(lock, owner->tid, evidence);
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

static struct lock monitor_lock(struct java_heap *heap, const struct known_thread *thread,
                                uint64_t monitor)
{
    struct vm *vm = heap->vm;
    const struct lock_evidence owner =
        heap_evidence(vm->heap, monitor + vm_value(vm, "ObjectMonitor::_owner"), VM_WORD);
    struct lock lock = {.kind = java_monitor, .address = monitor, .wakes_often = true};
    set_owner(&lock, thread, monitor_owner(heap, monitor, owner.value), owner);
    return lock;
}

/* A thread in Object.wait() that has been notified must take the monitor back before it returns. */
static bool was_notified(struct java_heap *heap, uint64_t object)
{
    const uint64_t holder = follow_thread_field(heap, object, "holder");
    const uint64_t status =
        holder ? java_field(heap, holder, THREAD_CLASS "$FieldHolder", "threadStatus")
               : java_field(heap, object, THREAD_CLASS, "threadStatus");
    return heap_integer(heap->vm->heap, status, 4) == STATUS_BLOCKED_ON_MONITOR;
}

static const struct known_thread *thread_of_object(struct java_heap *heap, uint64_t object)
{
    struct vm *vm = heap->vm;
    const uint64_t address = heap_word(vm->heap, java_field(heap, object, THREAD_CLASS, "eetop"));
    const struct known_thread *thread =
        roster_find(&vm->inspection->roster, BY_TID, tid_of(vm, address));
    return thread && address && thread->address == address ? thread : NULL;
}

/* Semaphores and latches have the same base class as locks, but never an owner. */
static void find_parked_lock(struct java_heap *heap, const struct known_thread *thread,
                             struct lock *lock)
{
    const uint64_t blocker = follow_thread_field(heap, thread_object(heap, thread), "parkBlocker");
    const uint64_t field =
        java_field(heap, blocker, "java/util/concurrent/locks/AbstractOwnableSynchronizer",
                   "exclusiveOwnerThread");
    const uint64_t owner = java_reference(heap, field);
    if (!owner)
        return;
    *lock = (struct lock){.kind = java_lock, .address = blocker};
    set_owner(lock, thread, thread_of_object(heap, owner),
              heap_evidence(heap->vm->heap, field, java_reference_size(heap)));
}

void java_thread_lock(struct java_heap *heap, const struct known_thread *thread, struct lock *lock)
{
    struct vm *vm = heap->vm;
    const uint64_t field = thread->address + vm_value(vm, "JavaThread::_current_pending_monitor");
    const uint64_t entering = heap_word(vm->heap, field);
    const uint64_t awaited = vm_read(vm, thread->address, "JavaThread::_current_waiting_monitor");
    if (entering) {
        *lock = monitor_lock(heap, thread, entering);
        lock->waiting = (struct lock_evidence){field, entering, VM_WORD};
    } else if (awaited && was_notified(heap, thread_object(heap, thread))) {
        *lock = monitor_lock(heap, thread, awaited);
    } else {
        find_parked_lock(heap, thread, lock);
    }
}
