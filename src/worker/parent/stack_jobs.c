#include "worker/parent/stack_jobs.h"

#include "formats/encoding.h"
#include "worker/parent/request.h"

/* A batch should fit the socket's buffer, so that sending it never waits for the worker. */
enum { BATCH_THREADS = 64, BATCH_BYTES = 160 << 10 };

struct batch {
    struct thread_job **jobs;
    size_t count, bytes;
};

struct thread_jobs {
    struct job_set set;
    struct snapshot *snapshot;
    enum request_kind kind;
    struct batch *batches; /* each job is the index of one */
    size_t batch_count;
};

static bool is_full(const struct thread_jobs *work, const struct batch *batch,
                    const struct thread_job *next, size_t most_threads)
{
    if (work->kind == REQUEST_WALK_HELD)
        return batch->count == most_threads ||
               batch->jobs[0]->thread.process != next->thread.process;
    const struct process *processes = work->snapshot->processes;
    return batch->count == most_threads || batch->bytes >= BATCH_BYTES ||
           owner_compare(owner_of(&processes[batch->jobs[0]->thread.process]),
                         owner_of(&processes[next->thread.process])) != 0;
}

static void add_job(struct thread_jobs *work, struct thread_job *job, size_t most_threads)
{
    const size_t count = work->batch_count;
    if (!count || is_full(work, &work->batches[count - 1], job, most_threads)) {
        *PUSH(work->set.jobs, work->set.count) = (uint32_t)count;
        (void)PUSH(work->batches, work->batch_count);
    }
    struct batch *batch = &work->batches[work->batch_count - 1];
    batch->bytes += memory_size(&snapshot_thread(work->snapshot, job->thread)->capture.stack_copy);
    *PUSH(batch->jobs, batch->count) = job;
}

static bool starts_process(const struct batch *batch, size_t i)
{
    return i == 0 || batch->jobs[i]->thread.process != batch->jobs[i - 1]->thread.process;
}

static void request_threads(struct job_set *base, uint32_t job, struct worker *worker)
{
    const struct thread_jobs *work = CONTAINER_OF(base, struct thread_jobs, set);
    const struct batch *batch = &work->batches[job];
    for (size_t i = 0; i < batch->count; i++) {
        const struct process *process = &work->snapshot->processes[batch->jobs[i]->thread.process];
        if (starts_process(batch, i))
            request_define_modules(base->workers, worker, process);
    }

    struct buffer *out = request_begin(base->workers, worker, work->kind);
    for (size_t i = 0; i < batch->count; i++) {
        const struct thread_ref ref = batch->jobs[i]->thread;
        if (work->kind == REQUEST_WALK_HELD) {
            buffer_add_varint(out, ref.process);
            buffer_add_varint(out, ref.thread);
            continue;
        }
        buffer_add_varint(out, batch->jobs[i]->flags);
        buffer_add_varint(out, starts_process(batch, i));
        if (starts_process(batch, i))
            encode_process(out, &work->snapshot->processes[ref.process]);
        encode_thread(out, snapshot_thread(work->snapshot, ref));
    }
}

static bool find_subject(const struct job_set *base, uint32_t job, uint64_t subject,
                         struct thread_ref *ref)
{
    const struct batch *batch = &CONTAINER_OF(base, const struct thread_jobs, set)->batches[job];
    if (subject < batch->count)
        *ref = batch->jobs[subject]->thread;
    return subject < batch->count;
}

static void take_examination(struct thread *thread, unsigned flags, struct reader *in)
{
    struct stack stack = {0};
    struct lock lock = {0};
    const bool has_stack = reader_varint(in);
    in->failed |= has_stack && !(flags & JOB_WALK);
    if (has_stack)
        decode_stack(in, &stack);
    decode_lock(in, &lock);
    if ((reader_varint(in) & thread->wait.presumed) && !in->failed)
        thread->wait.presumed = 0;
    if (!in->failed && wait_needs_lock_identified(&thread->wait))
        thread->wait.lock = lock;
    if (in->failed || !has_stack) {
        stack_deinit(&stack);
        return;
    }
    stack_deinit(&thread->stack);
    thread->stack = stack;
}

static void take_arguments(struct thread *thread, struct reader *in)
{
    thread_clear_arguments(thread);
    const uint64_t count = reader_varint(in);
    in->failed |= count > (uint64_t)thread->stack.count * LIMIT_INLINE_DEPTH;
    while (thread->argument_count < count && !in->failed) {
        char *text = decode_text(in);
        *PUSH(thread->arguments, thread->argument_count) = text;
    }
    if (in->failed)
        thread_clear_arguments(thread);
}

static void take_first_registers(const struct arch *arch, struct thread *thread,
                                 struct thread_job *job, struct reader *in)
{
    const uint64_t added = reader_varint(in), guessed = reader_varint(in);
    in->failed |= added >> arch->register_count || (added & thread->capture.registers.known) ||
                  (guessed & ~added);
    struct registers registers = thread->capture.registers;
    for (unsigned number = 0; number < arch->register_count; number++)
        if (added >> number & 1)
            register_set(&registers, number, arch_wrap(arch, reader_varint(in)));
    if (in->failed)
        return;
    thread->capture.registers = registers;
    job->guessed_registers = (uint32_t)guessed;
}

static void take_thread(struct thread *thread, struct reader *in)
{
    struct thread walked = {0};
    if (!decode_thread(in, &walked) || walked.tid != thread->tid) {
        thread_deinit(&walked);
        return;
    }
    /* That worker had only the unwind tables, so an ordinary one may get further on the copy. */
    if (thread_has(&walked, GIVES_STACK) && !stack_is_perfect(&walked.stack))
        stack_deinit(&walked.stack);
    thread_deinit(thread);
    *thread = walked;
}

static void take_replies(struct job_set *base, uint32_t job, struct reader *in)
{
    const struct thread_jobs *work = CONTAINER_OF(base, struct thread_jobs, set);
    const struct batch *batch = &work->batches[job];
    for (size_t i = 0; i < batch->count && !in->failed; i++) {
        struct thread *thread = snapshot_thread(work->snapshot, batch->jobs[i]->thread);
        if (work->kind == REQUEST_EXAMINE)
            take_examination(thread, batch->jobs[i]->flags, in);
        else if (work->kind == REQUEST_ARGUMENTS)
            take_arguments(thread, in);
        else if (work->kind == REQUEST_FIRST_REGISTERS)
            take_first_registers(work->snapshot->processes[batch->jobs[i]->thread.process].arch,
                                 thread, batch->jobs[i], in);
        else
            take_thread(thread, in);
        batch->jobs[i]->done = !in->failed;
    }
}

static bool run_jobs(struct workers *workers, enum request_kind kind, struct thread_job *jobs,
                     size_t count, size_t batch_threads, struct deadline deadline)
{
    struct thread_jobs work = {{workers, .request = request_threads, .reply = take_replies,
                                .subject = find_subject, .keeps_bytes = kind == REQUEST_ARGUMENTS},
                               .snapshot = workers->snapshot,
                               .kind = kind};
    for (size_t i = 0; i < count; i++)
        if (!jobs[i].done)
            add_job(&work, &jobs[i], batch_threads);
    const bool whole = workers_run(&work.set, deadline);
    for (size_t i = 0; i < work.batch_count; i++)
        free(work.batches[i].jobs);
    free(work.batches);
    return whole;
}

/* The registers alone give one frame. */
static void keep_first_frame(const struct process *process, struct thread *thread,
                             enum stack_end end)
{
    if (process->arch)
        *PUSH(thread->stack.frames, thread->stack.count) =
            (struct frame){.pc = arch_code_address(process->arch, thread->capture.registers.pc),
                           .sp = thread->capture.registers.value[process->arch->sp],
                           .exact = true};
    thread->stack.end = end;
}

bool examine_threads(struct workers *workers, struct thread_job *jobs, size_t count,
                     struct deadline deadline)
{
    /* The second run takes what is left one thread at a time, so that a stack that crashes a worker
     * does not cost the rest of its batch. */
    const bool whole = run_jobs(workers, REQUEST_EXAMINE, jobs, count, BATCH_THREADS, deadline) &&
                       run_jobs(workers, REQUEST_EXAMINE, jobs, count, 1, deadline);
    for (size_t i = 0; i < count; i++) {
        struct thread *thread = snapshot_thread(workers->snapshot, jobs[i].thread);
        if (!jobs[i].done && (jobs[i].flags & JOB_WALK) && !thread->stack.count)
            keep_first_frame(&workers->snapshot->processes[jobs[i].thread.process], thread,
                             whole || workers->cannot_start ? END_UNWINDER_FAILED : END_DEADLINE);
    }
    return whole;
}

bool walk_held_threads(struct workers *workers, struct thread_job *jobs, size_t count,
                       bool together, walk_held_function *walk_held, struct deadline deadline)
{
    struct worker_settings settings = workers->settings;
    settings.walk_held = walk_held;
    settings.snapshot = workers->snapshot;
    struct workers tracers;
    workers_init(&tracers, workers->snapshot, &settings);
    const bool whole =
        run_jobs(&tracers, REQUEST_WALK_HELD, jobs, count, together ? SIZE_MAX : 1, deadline);
    workers->libunwind_steps += tracers.libunwind_steps;
    workers->libdw_steps += tracers.libdw_steps;
    workers_deinit(&tracers);
    return whole;
}

bool resolve_arguments(struct workers *workers, struct deadline deadline)
{
    AUTO_FREE struct thread_job *jobs = NULL;
    size_t count = 0;
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; (thread = snapshot_next_thread(workers->snapshot, &ref));)
        if (thread->capture.stack_copy.count && thread->stack.count)
            PUSH(jobs, count)->thread = ref;
    return run_jobs(workers, REQUEST_ARGUMENTS, jobs, count, BATCH_THREADS, deadline);
}

bool find_first_registers(struct workers *workers, struct thread_job *jobs, size_t count,
                          struct deadline deadline)
{
    return run_jobs(workers, REQUEST_FIRST_REGISTERS, jobs, count, BATCH_THREADS, deadline);
}
