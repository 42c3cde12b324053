#include "runtime/hotspot/threads.h"

enum { LISTING_ATTEMPTS = 8, MOST_NEWER_THREADS = 1024 };

static uint64_t tid_of(struct vm *vm, uint64_t address)
{
    return (uint32_t)vm_read(vm, vm_read(vm, address, "JavaThread::_osthread"),
                             "OSThread::_thread_id");
}

static bool add_thread(struct vm *vm, uint64_t address)
{
    struct roster *roster = &vm->inspection->roster;
    const struct known_thread *known = roster_enrol(roster, tid_of(vm, address), address);
    if (!known)
        return false;
    roster_link(roster, known, BY_RECORD, address);
    roster_link(roster, known, BY_OWNER,
                vm_has(vm, "JavaThread::_monitor_owner_id")
                    ? vm_read(vm, address, "JavaThread::_monitor_owner_id")
                    : address);
    return true;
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

uint64_t java_thread_object(struct java_heap *heap, const struct known_thread *thread)
{
    enum { FIRST_WITH_HANDLE = 16 };
    struct vm *vm = heap->vm;
    const uint64_t object =
        java_handle(heap, thread->address + vm_value(vm, "JavaThread::_threadObj"),
                    vm->version >= FIRST_WITH_HANDLE);
    return java_number(heap, object, THREAD_CLASS, "eetop", VM_WORD) == thread->address ? object
                                                                                        : 0;
}

uint64_t java_current_thread(struct java_heap *heap, const struct known_thread *thread)
{
    const uint64_t own = java_thread_object(heap, thread);
    if (!own || !vm_has(heap->vm, "JavaThread::_vthread"))
        return own;
    return java_handle(heap, thread->address + vm_value(heap->vm, "JavaThread::_vthread"), true);
}

const struct known_thread *java_platform_thread(struct java_heap *heap, uint64_t object)
{
    const uint64_t address = java_number(heap, object, THREAD_CLASS, "eetop", VM_WORD);
    return address ? roster_find(&heap->vm->inspection->roster, BY_RECORD, address) : NULL;
}

uint64_t java_virtual_id(struct java_heap *heap, uint64_t object)
{
    return java_field(heap, object, VIRTUAL_THREAD_CLASS, "cont")
               ? java_number(heap, object, THREAD_CLASS, "tid", sizeof(uint64_t))
               : 0;
}

uint64_t java_thread_field(struct java_heap *heap, uint64_t object, const char *field,
                           const char *older_field)
{
    const uint64_t holder = java_field(heap, object, THREAD_CLASS, "holder");
    return holder
               ? java_field(heap, java_reference(heap, holder), THREAD_CLASS "$FieldHolder", field)
               : java_field(heap, object, THREAD_CLASS, older_field);
}

char *java_thread_name(struct java_heap *heap, uint64_t object)
{
    return java_text(heap, java_follow(heap, object, THREAD_CLASS, "name"));
}
