#include "worker/parent/runtime_jobs.h"

#include "formats/encoding.h"
#include "worker/parent/request.h"

static void request_process(struct job_set *set, uint32_t job, struct worker *worker)
{
    const struct process *process = process_of_job(set, job);
    struct buffer *out = request_for_process(set, job, worker, REQUEST_INSPECT);
    buffer_add_varint(out, process->clocks.known);
    buffer_add_varint(out, (uint64_t)process->clocks.monotonic);
    buffer_add_varint(out, process->space.semaphore_count);
    for (size_t i = 0; i < process->space.semaphore_count; i++) {
        buffer_add_varint(out, process->space.semaphores[i].address);
        buffer_add_varint(out, process->space.semaphores[i].key);
    }
    for (size_t i = 0; i < process->thread_count; i++) {
        encode_thread(out, &process->threads[i]);
        encode_heap_offer(out, &process->threads[i]);
    }
}

static void take_thread(struct thread *thread, struct reader *in)
{
    struct thread inspected = {0};
    decode_stack(in, &inspected.stack);
    decode_lock(in, &inspected.wait.lock);
    decode_runtime_thread(in, &inspected.runtime);
    if (!in->failed) {
        SWAP(thread->stack, inspected.stack);
        SWAP(thread->runtime, inspected.runtime);
        thread->wait.lock = inspected.wait.lock;
    }
    thread_deinit(&inspected);
}

static void take_process(struct job_set *set, uint32_t job, struct reader *in)
{
    struct process *process = process_of_job(set, job);
    process->awaits_inspection = decode_heap_plans(in, process);
    if (process->awaits_inspection)
        return;
    decode_process_runtime(in, process);
    for (size_t i = 0; i < process->thread_count && !in->failed; i++)
        take_thread(&process->threads[i], in);
}

static bool has_runtime(const struct snapshot *snapshot, const struct process *process)
{
    for (size_t i = 0; i < process->module_count; i++)
        if (snapshot->files[process->modules[i].file]->has_runtime)
            return true;
    return false;
}

void choose_processes_to_inspect(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->process_count; i++) {
        struct process *process = &snapshot->processes[i];
        process->awaits_inspection = process->space.source && !process->hidden &&
                                     process->thread_count && has_runtime(snapshot, process);
    }
}

bool inspect_runtimes(struct workers *workers, struct deadline deadline)
{
    struct job_set set = {workers, .request = request_process, .reply = take_process,
                          .subject = thread_of_process, .jobs_are_apart = true};
    for (uint32_t i = 0; i < workers->snapshot->process_count; i++) {
        struct process *process = &workers->snapshot->processes[i];
        if (!process->awaits_inspection)
            continue;
        process->awaits_inspection = false;
        *PUSH(set.jobs, set.count) = i;
        /* The worker's reply replaces this note. */
        text_replace(
            &process->runtime_note,
            text_copy("its language runtime could not be read, so only native frames are shown"));
    }
    return workers_run(&set, deadline);
}
