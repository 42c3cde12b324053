#include "worker/name_tasks.h"

#include <time.h>
#include <unistd.h>

#include "formats/encoding.h"
#include "runtime/runtime.h"
#include "target/source.h"

struct index_task {
    struct task task;
    struct snapshot *snapshot;
    enum request_kind kind;
    uint32_t *indexes;                 /* of files or processes; one for each item */
    struct tail_call_task *tail_calls; /* only with REQUEST_LINES */
};

void want_frame_symbols(struct snapshot *snapshot, bool only_images)
{
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; (thread = snapshot_next_thread(snapshot, &ref));) {
        for (size_t i = 0; i < thread->stack.count; i++) {
            const uint64_t address = frame_lookup_address(&thread->stack.frames[i]);
            const struct module *module =
                process_module_at(&snapshot->processes[ref.process], address);
            if (module && (!only_images || snapshot->files[module->file]->image.size))
                file_want_symbol(snapshot->files[module->file], address - module->base);
        }
    }
}

static void request_for_file(struct task *base, size_t item, struct workers *workers,
                             struct worker *worker)
{
    const struct index_task *task = CONTAINER_OF(base, struct index_task, task);
    const struct file *file = task->snapshot->files[task->indexes[item]];
    request_define_file(workers, worker, task->indexes[item]);
    if (task->tail_calls)
        tail_call_task_define_files(task->tail_calls, task->indexes[item], workers, worker);
    struct buffer *out = request_begin(worker, task->kind);
    buffer_add_varint(out, task->indexes[item]);
    if (task->tail_calls)
        tail_call_task_ask(task->tail_calls, task->indexes[item], out);
    for (size_t i = 0; task->kind != REQUEST_CHECKSUM && i < file->symbol_count; i++)
        buffer_add_varint(out, file->symbols[i].key);
}

static void reply_for_file(struct task *base, size_t item, struct reader *in)
{
    const struct index_task *task = CONTAINER_OF(base, struct index_task, task);
    struct file *file = task->snapshot->files[task->indexes[item]];
    if (task->kind == REQUEST_CHECKSUM) {
        file->size = reader_varint(in);
        file->checksum = (uint32_t)reader_varint(in);
        return;
    }
    if (task->tail_calls)
        tail_call_task_take(task->tail_calls, task->indexes[item], in);
    for (size_t i = 0; i < file->symbol_count; i++)
        decode_places(in, &file->symbols[i]);
}

static bool run_for_files(struct workers *workers, enum request_kind kind,
                          struct tail_call_task *tail_calls, struct deadline deadline)
{
    struct index_task task = {{.request = request_for_file, .reply = reply_for_file},
                              workers->snapshot,
                              kind,
                              NULL,
                              tail_calls};
    for (uint32_t i = 0; i < task.snapshot->file_count; i++) {
        const struct file *file = task.snapshot->files[i];
        const bool wanted = kind == REQUEST_CHECKSUM
                                ? !file->build_id.size && file->inode && !file->size
                                : file->symbol_count > 0;
        if (!wanted || file->access == ACCESS_NONE)
            continue;
        *PUSH(task.indexes, task.task.count) = i;
        /* The first item goes to the first worker, which alone inflates ahead. */
        task.task.keeps_two_cpus_busy |= file->is_inflating;
        if (file->is_inflating)
            SWAP(task.indexes[0], task.indexes[task.task.count - 1]);
    }
    const bool whole = workers_run(workers, &task.task, deadline);
    free(task.indexes);
    return whole;
}

bool resolve_symbols(struct workers *workers, struct tail_call_task *tail_calls,
                     struct deadline deadline)
{
    const struct lookup_settings *lookup = &workers->settings.lookup;
    return run_for_files(workers, REQUEST_NAMES, NULL, deadline) &&
           ((lookup->no_lines && !lookup->debuginfod) ||
            run_for_files(workers, REQUEST_LINES, tail_calls, deadline));
}

bool identify_files(struct workers *workers, struct deadline deadline)
{
    return run_for_files(workers, REQUEST_CHECKSUM, NULL, deadline);
}

/* Returns when the process started, in seconds since the epoch, a little early for rounding. */
static uint64_t earliest_start(const struct process *process)
{
    struct timespec up;
    clock_gettime(CLOCK_BOOTTIME, &up);
    const int64_t boot = clock_wall() / SECOND - up.tv_sec;
    return (uint64_t)(boot - 2) + process->start_time / (uint64_t)sysconf(_SC_CLK_TCK);
}

static void request_jit_names(struct task *base, size_t item, struct workers *workers,
                              struct worker *worker)
{
    (void)workers;
    const struct index_task *task = CONTAINER_OF(base, struct index_task, task);
    const struct process *process = &task->snapshot->processes[task->indexes[item]];
    struct buffer *out = request_begin(worker, REQUEST_JIT_NAMES);
    buffer_add_varint(out, (uint32_t)process->space.source->tid);
    buffer_add_varint(out, (uint32_t)(process->inner_pid ? process->inner_pid : process->pid));
    buffer_add_varint(out, earliest_start(process));
    for (size_t i = 0; i < process->jit_symbol_count; i++)
        buffer_add_varint(out, process->jit_symbols[i].address);
}

static void reply_jit_names(struct task *base, size_t item, struct reader *in)
{
    const struct index_task *task = CONTAINER_OF(base, struct index_task, task);
    struct process *process = &task->snapshot->processes[task->indexes[item]];
    for (size_t i = 0; i < process->jit_symbol_count; i++)
        text_replace(&process->jit_symbols[i].place.function, decode_text(in));
}

static void want_jit_symbols(struct process *process)
{
    struct table seen = {0};
    for (size_t t = 0; t < process->thread_count; t++) {
        const struct stack *stack = &process->threads[t].stack;
        for (size_t i = 0; i < stack->count; i++) {
            const uint64_t address = frame_lookup_address(&stack->frames[i]);
            if (!address || stack->frames[i].named_by_runtime ||
                process_module_at(process, address) || table_find(&seen, address) != NOT_FOUND)
                continue;
            table_add(&seen, address, 0);
            PUSH(process->jit_symbols, process->jit_symbol_count)->address = address;
        }
    }
    table_deinit(&seen);
    SORT(process->jit_symbols, process->jit_symbol_count, compare_jit_symbols);
}

static void explain_unnamed_code(const struct snapshot *snapshot, struct process *process)
{
    for (size_t i = 0; !process->runtime_note && i < process->module_count; i++)
        process->runtime_note =
            text_copy(runtime_explain_unnamed_code(snapshot->files[process->modules[i].file]));
}

static void drop_nameless_jit_symbols(struct process *process)
{
    size_t kept = 0;
    for (size_t i = 0; i < process->jit_symbol_count; i++)
        if (process->jit_symbols[i].place.function)
            process->jit_symbols[kept++] = process->jit_symbols[i];
    process->jit_symbol_count = kept;
}

bool resolve_jit_names(struct workers *workers, bool advise, struct deadline deadline)
{
    struct index_task task = {{.request = request_jit_names, .reply = reply_jit_names},
                              workers->snapshot,
                              REQUEST_JIT_NAMES,
                              NULL,
                              NULL};
    for (uint32_t i = 0; i < task.snapshot->process_count; i++) {
        want_jit_symbols(&task.snapshot->processes[i]);
        if (task.snapshot->processes[i].jit_symbol_count)
            *PUSH(task.indexes, task.task.count) = i;
    }
    const bool whole = workers_run(workers, &task.task, deadline);
    for (size_t i = 0; i < task.task.count; i++) {
        struct process *process = &task.snapshot->processes[task.indexes[i]];
        drop_nameless_jit_symbols(process);
        if (advise && !process->jit_symbol_count)
            explain_unnamed_code(task.snapshot, process);
    }
    free(task.indexes);
    return whole;
}
