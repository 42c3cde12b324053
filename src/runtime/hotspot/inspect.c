#include "runtime/hotspot/inspect.h"

#include "runtime/hotspot/java_stack.h"

/* Without any one of these, a frame could get a wrong name or none. */
static const char *first_missing_name(struct vm *vm)
{
    static const char *const needed[] = {
        "AbstractInterpreter::_code",
        "CodeBlob::_code_begin|CodeBlob::_code_offset",
        "CodeBlob::_data_offset",
        "CodeBlob::_frame_complete_offset",
        "CodeBlob::_frame_size",
        "CodeBlob::_mutable_data|nmethod::_metadata_offset",
        "CodeCache::_heap|CodeCache::_heaps",
        "ConstMethod",
        "ConstMethod::_code_size",
        "ConstMethod::_name_index",
        "ConstantPool",
        "JavaCallWrapper::_anchor",
        "JavaFrameAnchor::_last_Java_fp",
        "JavaThread::_anchor",
        "JavaThread::_osthread",
        "OSThread::_thread_id",
        "PcDesc::_scope_decode_offset",
        "StubRoutines::_call_stub_return_address",
        "Threads::_thread_list|ThreadsSMRSupport::_java_thread_list",
        "nmethod::_method",
        "nmethod::_orig_pc_offset",
        "nmethod::_scopes_data_begin|nmethod::_scopes_data_offset",
        "nmethod::_scopes_pcs_offset",
    };
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (!vm_has(vm, needed[i]))
            return needed[i];
    return NULL;
}

static bool leaves_modules(const struct process *process, const struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++)
        if (!process_module_at(process, stack->frames[i].pc))
            return true;
    return false;
}

/* Returns false if some of the thread's frames were unreadable. */
static bool inspect_thread(const struct inspection *inspection, struct java_threads *threads,
                           struct thread *thread)
{
    const struct java_thread *known =
        java_thread_by_tid(threads, thread->inner_tid ? thread->inner_tid : thread->tid);
    inspection->unwinder->objects->progress->beat++;
    if (known) {
        thread->runtime.runtime = RUNTIME_JAVA;
        text_replace(&thread->runtime.name, java_thread_name(threads, known));
    }
    if (!thread->stack.count || !thread_has(thread, GIVES_STACK) ||
        (!known && !leaves_modules(inspection->process, &thread->stack)))
        return true;
    const struct java_stack_outcome outcome =
        java_stack_rebuild(inspection, threads->heap.vm, known, thread);
    if (known && outcome.is_current && wait_kind(&thread->wait) == CALL_FUTEX)
        java_thread_lock(threads, known, &thread->wait.lock);
    return !outcome.found_damage;
}

static char *inspect_threads(const struct inspection *inspection, struct vm *vm)
{
    struct java_threads threads;
    java_threads_read(&threads, vm, inspection->process->thread_count);
    bool whole = true;
    for (size_t i = 0; i < inspection->process->thread_count; i++)
        whole &= inspect_thread(inspection, &threads, &inspection->process->threads[i]);
    const bool has_threads = threads.count;
    java_threads_deinit(&threads);
    return text_copy(
        !has_threads
            ? "its JVM's list of threads could not be read, so some Java frames are not shown"
        : !whole ? "some of its JVM's memory is missing or damaged, so some Java "
                   "frames are not shown"
                 : NULL);
}

char *hotspot_inspect(const struct inspection *inspection, struct vm *vm,
                      const struct vm_table tables[VM_TABLE_COUNT])
{
    if (!vm_load(vm, tables) || !vm->version)
        return text_copy("its JVM's tables could not be read, so only native frames are shown");
    if (vm->version < OLDEST_JAVA || vm->version > NEWEST_JAVA)
        return text_format("Java %u is not supported, so only native frames are shown",
                           vm->version);
    const char *missing = first_missing_name(vm);
    if (missing)
        return text_format("its JVM does not describe %s, so only native frames are shown",
                           missing);
    return inspect_threads(inspection, vm);
}
