#include "worker/parent/name_jobs.h"

#include "formats/encoding.h"
#include "runtime/runtime.h"
#include "worker/parent/request.h"

/* Each job is the index of a file. */
struct file_jobs {
    struct job_set set;
    enum request_kind kind;
    struct tail_call_gaps *tail_calls; /* only with REQUEST_LINES */
};

void want_frame_symbols(struct snapshot *snapshot, bool only_images)
{
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; (thread = snapshot_next_thread(snapshot, &ref));) {
        const struct process *process = &snapshot->processes[ref.process];
        for (size_t i = 0; !process->left_unnamed && i < thread->stack.count; i++) {
            const uint64_t address = frame_lookup_address(&thread->stack.frames[i]);
            const struct module *module = process_module_at(process, address);
            if (module && (!only_images || snapshot->files[module->file]->image.size))
                file_want_symbol(snapshot->files[module->file], module_offset(module, address));
        }
    }
}

static void request_for_file(struct job_set *set, uint32_t job, struct worker *worker)
{
    const struct file_jobs *work = CONTAINER_OF(set, struct file_jobs, set);
    struct workers *workers = set->workers;
    const struct file *file = workers->snapshot->files[job];
    request_define_file(workers, worker, job);
    if (work->tail_calls)
        tail_call_gaps_define_files(work->tail_calls, job, workers, worker);
    struct buffer *out = request_begin(workers, worker, work->kind);
    buffer_add_varint(out, job);
    if (work->tail_calls)
        tail_call_gaps_ask(work->tail_calls, job, out);
    for (size_t i = 0; work->kind != REQUEST_CHECKSUM && i < file->symbol_count; i++)
        buffer_add_varint(out, file->symbols[i].key);
}

static void reply_for_file(struct job_set *set, uint32_t job, struct reader *in)
{
    const struct file_jobs *work = CONTAINER_OF(set, struct file_jobs, set);
    struct file *file = set->workers->snapshot->files[job];
    if (work->kind == REQUEST_CHECKSUM) {
        const uint64_t size = reader_varint(in);
        file->checksum = (uint32_t)reader_varint(in);
        file->size = in->failed ? 0 : size;
        return;
    }
    if (work->tail_calls)
        tail_call_gaps_take(work->tail_calls, job, in);
    for (size_t i = 0; i < file->symbol_count; i++)
        decode_places(in, &file->symbols[i]);
}

static bool run_for_files(struct workers *workers, enum request_kind kind,
                          struct tail_call_gaps *tail_calls, struct deadline deadline)
{
    struct file_jobs work = {
        {workers, .request = request_for_file, .reply = reply_for_file}, kind, tail_calls};
    for (uint32_t i = 0; i < workers->snapshot->file_count; i++) {
        const struct file *file = workers->snapshot->files[i];
        const bool wanted = kind == REQUEST_CHECKSUM
                                ? !file->build_id.size && file->inode && !file->size
                                : file->symbol_count > 0;
        if (!wanted || file->access == ACCESS_NONE)
            continue;
        *PUSH(work.set.jobs, work.set.count) = i;
        /* The first job goes to the first worker, which alone inflates ahead. */
        work.set.keeps_two_cpus_busy |= file->is_inflating;
        if (file->is_inflating)
            SWAP(work.set.jobs[0], work.set.jobs[work.set.count - 1]);
    }
    return workers_run(&work.set, deadline);
}

bool resolve_symbols(struct workers *workers, struct tail_call_gaps *tail_calls,
                     struct deadline deadline)
{
    const struct lookup_settings *lookup = &workers->settings.lookup;
    return run_for_files(workers, REQUEST_NAMES, NULL, deadline) &&
           ((lookup->no_lines && !lookup->debuginfod) ||
            run_for_files(workers, REQUEST_LINES, tail_calls, deadline));
}

void inflate_c_library_ahead(struct workers *workers, const struct process *process)
{
    static const char *const names[] = {"libc.so", "libc-2.", NULL};
    static struct file_jobs work = {{.request = request_for_file, .reply = reply_for_file},
                                    .kind = REQUEST_INFLATE};
    if (!workers->settings.works_ahead || workers->settings.lookup.no_lines ||
        workers->most_busy == 1)
        return;
    work.set.workers = workers;
    for (size_t i = 0; i < process->module_count; i++) {
        const char *path = workers->snapshot->files[process->modules[i].file]->path;
        if (path && text_starts_with_any(path_base_name(path), names))
            workers_post_first(&work.set, process->modules[i].file);
    }
}

bool identify_files(struct workers *workers, struct deadline deadline)
{
    return run_for_files(workers, REQUEST_CHECKSUM, NULL, deadline);
}

static void request_jit_names(struct job_set *set, uint32_t job, struct worker *worker)
{
    const struct process *process = process_of_job(set, job);
    request_grant_perf_map(worker, process);
    struct buffer *out = request_begin(set->workers, worker, REQUEST_JIT_NAMES);
    for (size_t i = 0; i < process->jit_symbol_count; i++)
        buffer_add_varint(out, process->jit_symbols[i].address);
}

static void reply_jit_names(struct job_set *set, uint32_t job, struct reader *in)
{
    struct process *process = process_of_job(set, job);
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
    struct snapshot *snapshot = workers->snapshot;
    struct job_set set = {workers, .request = request_jit_names, .reply = reply_jit_names};
    for (uint32_t i = 0; i < snapshot->process_count; i++) {
        want_jit_symbols(&snapshot->processes[i]);
        if (snapshot->processes[i].jit_symbol_count)
            *PUSH(set.jobs, set.count) = i;
    }
    const bool whole = workers_run(&set, deadline);
    for (size_t i = 0; i < snapshot->process_count; i++) {
        struct process *process = &snapshot->processes[i];
        const bool was_asked = process->jit_symbol_count > 0;
        drop_nameless_jit_symbols(process);
        if (advise && was_asked && !process->jit_symbol_count)
            explain_unnamed_code(snapshot, process);
    }
    return whole;
}
