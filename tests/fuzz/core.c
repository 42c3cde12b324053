/* ELF cores, through the analysis and every printer. */
#include "fuzz.h"

#include "core/reader.h"
#include "target/stack_window.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct snapshot snapshot = {0};
    struct error error;
    struct core *core = core_read((struct span){data, size}, &snapshot, &error);
    if (!core) {
        snapshot_deinit(&snapshot);
        return 0;
    }
    struct thread_ref ref = THREAD_REF_START;
    for (struct thread *thread; (thread = snapshot_next_thread(&snapshot, &ref));) {
        struct process *process = &snapshot.processes[ref.process];
        struct memory_reader *reader = process->space.source->open(process);
        struct memory more = {0};
        stack_read_more(reader, process, thread, thread->capture.registers.pc, &more);
        stack_read_more(reader, process, thread, thread->capture.registers.value[0], &more);
        memory_deinit(&more);
        PUSH(thread->stack.frames, thread->stack.count)->pc = thread->capture.registers.pc;
    }
    core_close(core);
    exercise(&snapshot);
    return 0;
}
