#include "worker/runtime_task.h"

#include "formats/encoding.h"

struct runtime_task {
    struct task task;
    struct snapshot *snapshot;
    uint32_t *processes; /* one for each item */
};

static void request_process(struct task *base, size_t item, struct workers *workers,
                            struct worker *worker)
{
    const struct runtime_task *task = CONTAINER_OF(base, struct runtime_task, task);
    const struct process *process = &task->snapshot->processes[task->processes[item]];
    for (size_t i = 0; i < process->module_count; i++)
        request_define_file(workers, worker, process->modules[i].file);
    struct buffer *out = request_begin(worker, REQUEST_INSPECT);
    encode_process(out, process);
    for (size_t i = 0; i < process->thread_count; i++)
        encode_thread(out, &process->threads[i]);
}

void encode_inspected(struct buffer *out, const struct process *process)
{
    encode_process_runtime(out, process);
    for (size_t i = 0; i < process->thread_count; i++) {
        encode_stack(out, &process->threads[i].stack);
        encode_thread_additions(out, &process->threads[i]);
    }
}

static void take_thread(struct thread *thread, struct reader *in)
{
    struct thread inspected = {0};
    decode_stack(in, &inspected.stack);
    decode_thread_additions(in, &inspected);
    if (!in->failed) {
        SWAP(thread->stack, inspected.stack);
        SWAP(thread->runtime, inspected.runtime);
        thread->wait.lock = inspected.wait.lock;
    }
    thread_deinit(&inspected);
}

static void take_process(struct task *base, size_t item, struct reader *in)
{
    const struct runtime_task *task = CONTAINER_OF(base, struct runtime_task, task);
    struct process *process = &task->snapshot->processes[task->processes[item]];
    decode_process_runtime(in, process);
    for (size_t i = 0; i < process->thread_count && !in->failed; i++)
        take_thread(&process->threads[i], in);
}

static bool find_subject(const struct task *base, size_t item, uint64_t place,
                         struct thread_ref *ref)
{
    const struct runtime_task *task = CONTAINER_OF(base, const struct runtime_task, task);
    *ref = (struct thread_ref){task->processes[item], (uint32_t)place};
    return place < task->snapshot->processes[ref->process].thread_count;
}

static bool has_runtime(const struct snapshot *snapshot, const struct process *process)
{
    for (size_t i = 0; i < process->module_count; i++)
        if (snapshot->files[process->modules[i].file]->has_runtime)
            return true;
    return false;
}

bool inspect_runtimes(struct workers *workers, struct deadline deadline)
{
    struct runtime_task task = {
        {.request = request_process, .reply = take_process, .subject = find_subject},
        workers->snapshot,
        NULL};
    for (uint32_t i = 0; i < task.snapshot->process_count; i++) {
        struct process *process = &task.snapshot->processes[i];
        if (!process->space.source || process->hidden || !process->thread_count ||
            !has_runtime(task.snapshot, process))
            continue;
        *PUSH(task.processes, task.task.count) = i;
        /* The worker's reply replaces this note. */
        text_replace(
            &process->runtime_note,
            text_copy("its language runtime could not be read, so only native frames are shown"));
    }
    const bool whole = workers_run(workers, &task.task, deadline);
    free(task.processes);
    return whole;
}
