#include "worker/jit_task.h"

#include "formats/encoding.h"
#include "model/modules.h"
#include "runtime/gdb_jit.h"

enum { LARGEST_REPLY = LIMIT_RECORD / 2 };

struct jit_task {
    struct task task;
    struct snapshot *snapshot;
    uint32_t *processes; /* one for each item */
    bool *registers_code;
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
    if (!is_generated(process, address) || table_find(seen, address) != NOT_FOUND)
        return;
    table_add(seen, address, 0);
    buffer_add_varint(out, address);
}

/* The first walk had no tables for generated code, so any word of the stack may be a caller. */
static void add_addresses(const struct process *process, const struct thread *thread,
                          struct table *seen, struct buffer *out)
{
    const size_t word = process->arch->word_size;
    for (size_t i = 0; i < thread->stack.count; i++)
        add_address(process, frame_lookup_address(&thread->stack.frames[i]), seen, out);
    for (size_t i = 0; i < thread->stack_copy.count; i++) {
        const struct segment *segment = &thread->stack_copy.segments[i];
        for (size_t at = (size_t)(-segment->address % word); at + word <= segment->size; at += word)
            add_address(process,
                        (load_integer(segment->data + at, word) & process->pointer_mask) - 1, seen,
                        out);
    }
}

static void request_code(struct task *base, size_t item, struct workers *workers,
                         struct worker *worker)
{
    const struct jit_task *task = CONTAINER_OF(base, struct jit_task, task);
    const struct process *process = &task->snapshot->processes[task->processes[item]];
    for (size_t i = 0; i < process->module_count; i++)
        request_define_file(workers, worker, process->modules[i].file);
    struct buffer *out = request_begin(worker, REQUEST_JIT_MODULES);
    encode_process(out, process);
    struct table seen = {0};
    for (size_t i = 0; task->sends_addresses && i < process->thread_count; i++)
        if (has_generated_frame(process, &process->threads[i]))
            add_addresses(process, &process->threads[i], &seen, out);
    table_deinit(&seen);
}

static int compare_code(const void *a, const void *b)
{
    return compare_u64(((const struct jit_code *)a)->code.start,
                       ((const struct jit_code *)b)->code.start);
}

static int compare_to_code(const void *key, const void *item)
{
    const uint64_t address = *(const uint64_t *)key;
    const struct range code = ((const struct jit_code *)item)->code;
    return address < code.start ? -1 : address >= code.end;
}

static void send_module(struct page_supply *supply, const struct jit_code *code, struct buffer *out)
{
    AUTO_BUFFER struct buffer image = {0};
    if (out->size > LARGEST_REPLY || !gdb_jit_read(supply, code, &image))
        return;
    buffer_add_varint(out, image.size);
    buffer_add(out, image.data, image.size);
    buffer_add_varint(out, code->code.start);
    buffer_add_varint(out, code->code.end);
}

void answer_jit_modules(struct objects *objects, struct page_supply *supply, struct reader *in,
                        struct buffer *out)
{
    struct process process = {0};
    size_t count = 0;
    AUTO_FREE struct jit_code *list = decode_process(in, &process, LIMIT_FILES)
                                          ? gdb_jit_list(objects, &process, supply, &count)
                                          : NULL;
    AUTO_FREE bool *is_sent = ALLOCATE(bool, count);
    objects->progress->stage = STAGE_NONE;
    SORT(list, count, compare_code);
    buffer_add_varint(out, count > 0);
    while (count && in->rest.size && !in->failed) {
        const uint64_t address = reader_varint(in);
        const struct jit_code *code = bsearch(&address, list, count, sizeof *list, compare_to_code);
        if (code && !is_sent[code - list]) {
            is_sent[code - list] = true;
            objects->progress->beat++;
            send_module(supply, code, out);
        }
    }
    buffer_add_varint(out, 0);
    process_deinit(&process);
}

static bool take_module(struct snapshot *snapshot, struct process *process, struct span image,
                        struct reader *in)
{
    struct module module = {.base = reader_varint(in)};
    module.end = reader_varint(in);
    if (in->failed || image.size > LIMIT_IMAGE || snapshot->file_count >= LIMIT_FILES ||
        !process_has_room_for(process, &module))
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

static void take_code(struct task *base, size_t item, struct reader *in)
{
    struct jit_task *task = CONTAINER_OF(base, struct jit_task, task);
    struct process *process = &task->snapshot->processes[task->processes[item]];
    AUTO_FREE bool *needs_walk = ALLOCATE(bool, process->thread_count);
    for (size_t i = 0; task->sends_addresses && i < process->thread_count; i++)
        needs_walk[i] = has_generated_frame(process, &process->threads[i]) &&
                        thread_has(&process->threads[i], GIVES_STACK);
    task->registers_code[item] = reader_varint(in);
    bool added = false;
    for (struct span image; (image = reader_bytes(in, reader_varint(in))).size;)
        added |= take_module(task->snapshot, process, image, in);
    for (size_t i = 0; added && i < process->thread_count; i++)
        if (needs_walk[i])
            stack_deinit(&process->threads[i].stack);
    task->added |= added;
}

static bool find_subject(const struct task *base, size_t item, uint64_t place,
                         struct thread_ref *ref)
{
    *ref = (struct thread_ref){CONTAINER_OF(base, const struct jit_task, task)->processes[item], 0};
    return place == 0;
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
    struct jit_task task = {
        .task = {.request = request_code, .reply = take_code, .subject = find_subject},
        .snapshot = workers->snapshot};
    for (uint32_t i = 0; i < task.snapshot->process_count; i++) {
        const struct process *process = &task.snapshot->processes[i];
        if (process->space.source && process->arch && !process->hidden &&
            runs_generated_code(process))
            *PUSH(task.processes, task.task.count) = i;
    }
    AUTO_FREE bool *registers_code = task.registers_code = ALLOCATE(bool, task.task.count);
    workers_run(workers, &task.task, deadline);
    size_t kept = 0;
    for (size_t i = 0; i < task.task.count; i++)
        if (registers_code[i])
            task.processes[kept++] = task.processes[i];
    task.task.count = kept;
    task.sends_addresses = true;
    workers_run(workers, &task.task, deadline);
    free(task.processes);
    return task.added;
}
