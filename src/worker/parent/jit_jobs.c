#include "worker/parent/jit_jobs.h"

#include "formats/encoding.h"
#include "model/modules.h"
#include "worker/parent/request.h"

struct jit_jobs {
    struct job_set set;
    bool *registers_code; /* for each process */
    /* Most runtimes register nothing, so stacks are searched only after a first request has shown
     * that this one does. */
    bool sends_addresses;
    bool added;
};

static bool is_generated(const struct process *process, uint64_t address)
{
    return !process_module_at(process, address) && process_code_at(process, address);
}

static bool has_generated_frame(const struct process *process, const struct thread *thread)
{
    for (size_t i = 0; !thread->hidden && i < thread->stack.count; i++)
        if (!thread->stack.frames[i].named_by_runtime && !thread->stack.frames[i].is_signal &&
            is_generated(process, frame_lookup_address(&thread->stack.frames[i])))
            return true;
    return false;
}

static void add_address(const struct process *process, uint64_t address, struct table *seen,
                        struct buffer *out)
{
    if (is_generated(process, address) && table_add_new(seen, address))
        buffer_add_varint(out, address);
}

/* The first walk had no tables for generated code, so any word of the stack may be a caller. */
static void add_addresses(const struct process *process, const struct thread *thread,
                          struct table *seen, struct buffer *out)
{
    const size_t word = process->arch->word_size;
    for (size_t i = 0; i < thread->stack.count; i++)
        add_address(process, frame_lookup_address(&thread->stack.frames[i]), seen, out);
    for (size_t i = 0; i < thread->capture.stack_copy.count; i++) {
        const struct segment *segment = &thread->capture.stack_copy.segments[i];
        for (size_t at = (size_t)(-segment->address % word); at + word <= segment->size; at += word)
            add_address(process,
                        (load_integer(segment->data + at, word) & process->pointer_mask) - 1, seen,
                        out);
    }
}

static void request_code(struct job_set *set, uint32_t job, struct worker *worker)
{
    const struct process *process = process_of_job(set, job);
    const bool sends_addresses = CONTAINER_OF(set, struct jit_jobs, set)->sends_addresses;
    struct buffer *out = request_for_process(set, job, worker, REQUEST_JIT_MODULES);
    struct table seen = {0};
    for (size_t i = 0; sends_addresses && i < process->thread_count; i++)
        if (has_generated_frame(process, &process->threads[i]))
            add_addresses(process, &process->threads[i], &seen, out);
    table_deinit(&seen);
}

static bool take_module(struct snapshot *snapshot, struct process *process, struct span image,
                        struct reader *in)
{
    struct module module = {.base = reader_varint(in)};
    module.end = reader_varint(in);
    if (in->failed || image.size > LIMIT_IMAGE || snapshot->file_count >= LIMIT_FILES ||
        !process_has_room_for(process, &module) || !is_generated(process, module.base))
        return false;
    struct file file = {.path = text_copy(PATH_OF_JIT_CODE),
                        .arch = process->arch,
                        .link_address = module.base,
                        .size = image.size,
                        .checksum = checksum(image)};
    buffer_add(&file.image, image.data, image.size);
    module.file = snapshot_add_file(snapshot, &file);
    process_add_module(process, module);
    return true;
}

static void take_code(struct job_set *set, uint32_t job, struct reader *in)
{
    struct jit_jobs *work = CONTAINER_OF(set, struct jit_jobs, set);
    struct process *process = process_of_job(set, job);
    AUTO_FREE bool *needs_walk = ALLOCATE(bool, process->thread_count);
    for (size_t i = 0; work->sends_addresses && i < process->thread_count; i++)
        needs_walk[i] = has_generated_frame(process, &process->threads[i]) &&
                        thread_has(&process->threads[i], GIVES_STACK);
    work->registers_code[job] = reader_varint(in);
    bool added = false;
    for (struct span image; (image = reader_bytes(in, reader_varint(in))).size;)
        added |= work->sends_addresses && take_module(set->workers->snapshot, process, image, in);
    for (size_t i = 0; added && i < process->thread_count; i++)
        if (needs_walk[i])
            stack_deinit(&process->threads[i].stack);
    work->added |= added;
}

static bool runs_generated_code(const struct process *process)
{
    for (size_t i = 0; i < process->thread_count; i++)
        if (has_generated_frame(process, &process->threads[i]))
            return true;
    return false;
}

bool add_jit_modules(struct workers *workers, struct deadline deadline)
{
    const struct snapshot *snapshot = workers->snapshot;
    AUTO_FREE bool *registers_code = ALLOCATE(bool, snapshot->process_count);
    struct jit_jobs work = {
        {workers, .request = request_code, .reply = take_code, .subject = thread_of_process},
        .registers_code = registers_code};
    for (uint32_t i = 0; i < snapshot->process_count; i++) {
        const struct process *process = &snapshot->processes[i];
        if (process->space.source && process->arch && !process->hidden &&
            runs_generated_code(process))
            *PUSH(work.set.jobs, work.set.count) = i;
    }
    workers_run(&work.set, deadline);
    for (uint32_t i = 0; i < snapshot->process_count; i++)
        if (registers_code[i])
            *PUSH(work.set.jobs, work.set.count) = i;
    work.sends_addresses = true;
    workers_run(&work.set, deadline);
    return work.added;
}
