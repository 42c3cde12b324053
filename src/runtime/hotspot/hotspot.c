/* HotSpot's entry in the table of runtimes. It gives threads their Java frames, names and locks,
 * and lists the virtual threads. */
#include "runtime/hotspot/java_stack.h"
#include "runtime/hotspot/origins.h"
#include "runtime/hotspot/threads.h"
#include "runtime/hotspot/virtual_tasks.h"

static bool has_library_name(const struct file *file)
{
    return file->path && text_equal(path_base_name(file->path), "libjvm.so");
}

static bool claims(const struct object *object)
{
    return has_library_name(&object->file);
}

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

/* Tells whether the thread is in a wait that the VM can say more about. */
static bool inspect_thread(struct java_heap *heap, const struct known_thread *known)
{
    const struct inspection *inspection = heap->vm->inspection;
    struct thread *thread = known->thread;
    inspection_beat(inspection);
    if (known->address)
        text_replace(&thread->runtime.name,
                     java_thread_name(heap, java_thread_object(heap, known)));
    if (!thread->stack.count || !thread_has(thread, GIVES_STACK) ||
        (!known->address && !leaves_modules(inspection->process, &thread->stack)))
        return false;
    const struct java_stack_outcome outcome = java_stack_rebuild(heap->vm, known);
    if (outcome.found_damage)
        inspection_note(inspection, "some of its JVM's memory is missing or damaged, so some Java "
                                    "frames are not shown");
    return known->address && outcome.is_current && wait_kind(&thread->wait) == CALL_FUTEX;
}

static void inspect_threads(struct vm *vm)
{
    const struct inspection *inspection = vm->inspection;
    if (!java_threads_list(vm))
        inspection_note(
            inspection,
            "its JVM's list of threads could not be read, so some Java frames are not shown");
    struct java_heap heap;
    java_heap_init(&heap, vm);
    struct java_waits waits = {.heap = &heap};
    const struct known_thread *threads = inspection->roster.items;
    for (size_t i = 0; i < inspection->process->thread_count; i++)
        if (inspect_thread(&heap, &threads[i]))
            java_thread_lock(&waits, &threads[i], &threads[i].thread->wait.lock);
    /* Virtual threads come last, since they may use up all that a worker is allowed to read. */
    java_add_virtual_threads(&waits);
    java_waits_deinit(&waits);
    java_heap_deinit(&heap);
}

static void inspect(struct inspection *inspection)
{
    struct vm vm = {.inspection = inspection, .heap = &inspection->heap};
    const enum arch_id cpu = inspection->process->arch->id;
    if (cpu != ARCH_X86_64 && cpu != ARCH_AARCH64)
        inspection_note(inspection, "its JVM is a 32-bit one" ONLY_NATIVE);
    else if (!inspection_export(inspection, "gHotSpotVMStructs"))
        inspection_note(inspection, "its JVM lacks HotSpot's tables" ONLY_NATIVE);
    else if (!vm_load(&vm) || !vm.version)
        inspection_note(inspection, "its JVM's tables could not be read" ONLY_NATIVE);
    else if (vm.version < OLDEST_JAVA || vm.version > NEWEST_JAVA)
        inspection_note(inspection, "Java %u is not supported" ONLY_NATIVE, vm.version);
    else if (first_missing_name(&vm))
        inspection_note(inspection, "its JVM does not describe %s" ONLY_NATIVE,
                        first_missing_name(&vm));
    else
        inspect_threads(&vm);
    vm_deinit(&vm);
}

const struct runtime runtime_hotspot = {.keyword = JAVA_KEYWORD,
                                        .title = "Java",
                                        .claims = claims,
                                        .generates_code = has_library_name,
                                        .inspect = inspect,
                                        .label_place = java_label_place,
                                        .label_process = java_label_process};
