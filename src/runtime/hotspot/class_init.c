#include "runtime/hotspot/class_init.h"

#include "runtime/hotspot/method.h"
#include "runtime/hotspot/monitors.h"
#include "runtime/kit/locks.h"

enum { MOST_BYTES_SEARCHED = 16 << 10 };

static const struct lock_kind class_initialisation = {
    .use = LOCK_HELD, .keyword = "java-class", .name = "the initialisation of class"};

/* The lock is an object in a field that the VM adds to the class's mirror. */
static bool is_monitor_of_class(struct java_heap *heap, uint64_t monitor, uint64_t class)
{
    const uint64_t mirror = java_mirror(heap, class);
    const struct range fields = java_extent(heap, mirror);
    for (uint64_t at = mirror; mirror && at < fields.end; at += java_reference_size(heap))
        if (java_monitor_is_of(heap, monitor, java_reference(heap, at)))
            return true;
    return false;
}

/* From Java 19 until an update of 21, it is instead one of the VM's own locks. The class points to
 * that just before it names the thread. */
static bool is_futex_of_class(struct vm *vm, uint64_t futex, uint64_t class)
{
    enum { SIZE_OF_LOCK = 104 };
    const uint64_t member = class + vm_value(vm, "InstanceKlass::_init_thread") - VM_WORD;
    return futex - heap_word(vm->heap, member) < SIZE_OF_LOCK;
}

static bool may_have_own_lock(const struct vm *vm)
{
    enum { FIRST = 19, LAST = 22 };
    return vm->version >= FIRST && vm->version <= LAST;
}

/* Returns the thread's stack from its sp up to its innermost Java frame, where the VM's own
 * functions keep the class. It is empty if that frame is one of the usual ways to wait. */
static struct span frames_of_vm(const struct thread *thread)
{
    static const char *const waits[] = {"java.lang.Object.wait", "java.lang.Thread.sleep",
                                        "jdk.internal.misc.Unsafe.park", NULL};
    const struct stack *stack = &thread->stack;
    if (!stack->place_count || text_starts_with_any(stack->places->place.function, waits))
        return (struct span){0};
    const uint64_t sp = stack->frames->sp, end = stack->frames[stack->places->frame].sp;
    struct span bytes = memory_at(&thread->capture.stack_copy, sp);
    bytes.size = min_size(min_u64(end - sp, MOST_BYTES_SEARCHED), bytes.size);
    return bytes;
}

/* The stack also has stale words and the classes that the thread itself initialises. So a class
 * counts only if the thread is waiting at the lock of that class. */
bool java_awaited_class(struct java_heap *heap, const struct known_thread *thread,
                        struct lock *lock)
{
    struct vm *vm = heap->vm;
    const uint64_t monitor = vm_read(vm, thread->address, "JavaThread::_current_waiting_monitor");
    const struct span words =
        monitor || may_have_own_lock(vm) ? frames_of_vm(thread->thread) : (struct span){0};
    for (size_t at = 0; at + VM_WORD <= words.size; at += VM_WORD) {
        const uint64_t class = span_integer(words, at, VM_WORD);
        if (class % VM_WORD || process_module_at(vm->inspection->process, class))
            continue;
        const struct lock_evidence word =
            heap_evidence(vm->heap, class + vm_value(vm, "InstanceKlass::_init_thread"), VM_WORD);
        const struct known_thread *holder =
            roster_find(&vm->inspection->roster, BY_RECORD, word.value);
        if (!holder || holder == thread ||
            vm_read(vm, class, "InstanceKlass::_init_state") !=
                vm_value(vm, "InstanceKlass::being_initialized") ||
            !(monitor ? is_monitor_of_class(heap, monitor, class)
                      : is_futex_of_class(vm, thread->thread->wait.arguments[0], class)))
            continue;
        AUTO_FREE char *name = class_name(vm, class);
        *lock = (struct lock){.kind = class_initialisation, .address = class};
        lock_set_subject(lock, name);
        lock_set_holder(lock, holder->tid, word);
        return true;
    }
    return false;
}
