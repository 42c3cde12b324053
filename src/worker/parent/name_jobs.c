#include "worker/parent/name_jobs.h"

#include "formats/encoding.h"
#include "runtime/runtime.h"
#include "worker/parent/request.h"

struct index_jobs {
    struct job_set set;
    struct snapshot *snapshot;
    enum request_kind kind;
    uint32_t *indexes;                 /* of files or processes; one for each job */
    struct tail_call_gaps *tail_calls; /* only with REQUEST_LINES */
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

static void request_for_file(struct job_set *base, size_t job, struct workers *workers,
                             struct worker *worker)
{
    const struct index_jobs *work = CONTAINER_OF(base, struct index_jobs, set);
    const struct file *file = work->snapshot->files[work->indexes[job]];
    request_define_file(workers, worker, work->indexes[job]);
    if (work->tail_calls)
        tail_call_gaps_define_files(work->tail_calls, work->indexes[job], workers, worker);
    struct buffer *out = request_begin(workers, worker, work->kind);
    buffer_add_varint(out, work->indexes[job]);
    if (work->tail_calls)
        tail_call_gaps_ask(work->tail_calls, work->indexes[job], out);
    for (size_t i = 0; work->kind != REQUEST_CHECKSUM && i < file->symbol_count; i++)
        buffer_add_varint(out, file->symbols[i].key);
}

static void reply_for_file(struct job_set *base, size_t job, struct reader *in)
{
    const struct index_jobs *work = CONTAINER_OF(base, struct index_jobs, set);
    struct file *file = work->snapshot->files[work->indexes[job]];
    if (work->kind == REQUEST_CHECKSUM) {
        const uint64_t size = reader_varint(in);
        file->checksum = (uint32_t)reader_varint(in);
        file->size = in->failed ? 0 : size;
        return;
    }
    if (work->tail_calls)
        tail_call_gaps_take(work->tail_calls, work->indexes[job], in);
    for (size_t i = 0; i < file->symbol_count; i++)
        decode_places(in, &file->symbols[i]);
}

static bool run_for_files(struct workers *workers, enum request_kind kind,
                          struct tail_call_gaps *tail_calls, struct deadline deadline)
{
    struct index_jobs work = {{.request = request_for_file, .reply = reply_for_file},
                              workers->snapshot,
                              kind,
                              NULL,
                              tail_calls};
    for (uint32_t i = 0; i < work.snapshot->file_count; i++) {
        const struct file *file = work.snapshot->files[i];
        const bool wanted = kind == REQUEST_CHECKSUM
                                ? !file->build_id.size && file->inode && !file->size
                                : file->symbol_count > 0;
        if (!wanted || file->access == ACCESS_NONE)
            continue;
        *PUSH(work.indexes, work.set.count) = i;
        /* The first job goes to the first worker, which alone inflates ahead. */
        work.set.keeps_two_cpus_busy |= file->is_inflating;
        if (file->is_inflating)
            SWAP(work.indexes[0], work.indexes[work.set.count - 1]);
    }
    const bool whole = workers_run(workers, &work.set, deadline);
    free(work.indexes);
    return whole;
}

bool resolve_symbols(struct workers *workers, struct tail_call_gaps *tail_calls,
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

static void request_jit_names(struct job_set *base, size_t job, struct workers *workers,
                              struct worker *worker)
{
    const struct index_jobs *work = CONTAINER_OF(base, struct index_jobs, set);
    const struct process *process = &work->snapshot->processes[work->indexes[job]];
    request_grant_perf_map(worker, process);
    struct buffer *out = request_begin(workers, worker, REQUEST_JIT_NAMES);
    for (size_t i = 0; i < process->jit_symbol_count; i++)
        buffer_add_varint(out, process->jit_symbols[i].address);
}

static void reply_jit_names(struct job_set *base, size_t job, struct reader *in)
{
    const struct index_jobs *work = CONTAINER_OF(base, struct index_jobs, set);
    struct process *process = &work->snapshot->processes[work->indexes[job]];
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
                process_module_at(process, address) || !table_add_new(&seen, address))
                continue;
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
    struct index_jobs work = {{.request = request_jit_names, .reply = reply_jit_names},
                              workers->snapshot,
                              REQUEST_JIT_NAMES,
                              NULL,
                              NULL};
    for (uint32_t i = 0; i < work.snapshot->process_count; i++) {
        want_jit_symbols(&work.snapshot->processes[i]);
        if (work.snapshot->processes[i].jit_symbol_count)
            *PUSH(work.indexes, work.set.count) = i;
    }
    const bool whole = workers_run(workers, &work.set, deadline);
    for (size_t i = 0; i < work.set.count; i++) {
        struct process *process = &work.snapshot->processes[work.indexes[i]];
        drop_nameless_jit_symbols(process);
        if (advise && !process->jit_symbol_count)
            explain_unnamed_code(work.snapshot, process);
    }
    free(work.indexes);
    return whole;
}
