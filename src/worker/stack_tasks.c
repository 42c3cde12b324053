#include "worker/stack_tasks.h"

#include "formats/encoding.h"

/* A batch should fit the socket's buffer, so that sending it never waits for the worker. */
enum { BATCH_THREADS = 64, BATCH_BYTES = 160 << 10, MOST_WANTED = 1024 };

struct thread_task {
    struct task task;
    struct snapshot *snapshot;
    enum request_kind kind;
    const struct capture *capture;
    struct memory_wants *wanted;
    struct thread_ref *threads;
    size_t thread_count;
    size_t *batch_starts; /* one for each item */
    size_t batch_bytes;
};

static void add_thread(struct thread_task *task, struct thread_ref ref, size_t most_threads)
{
    if (!task->task.count || task->batch_bytes >= BATCH_BYTES ||
        task->thread_count - task->batch_starts[task->task.count - 1] == most_threads) {
        *PUSH(task->batch_starts, task->task.count) = task->thread_count;
        task->batch_bytes = 0;
    }
    task->batch_bytes += memory_size(&snapshot_thread(task->snapshot, ref)->memory);
    *PUSH(task->threads, task->thread_count) = ref;
}

static size_t batch_end(const struct thread_task *task, size_t item)
{
    return item + 1 < task->task.count ? task->batch_starts[item + 1] : task->thread_count;
}

static void task_deinit(struct thread_task *task)
{
    free(task->threads);
    free(task->batch_starts);
}

static bool starts_process(const struct thread_task *task, size_t item, size_t i)
{
    return i == task->batch_starts[item] ||
           task->threads[i].process != task->threads[i - 1].process;
}

static void request_threads(struct task *base, size_t item, struct workers *workers,
                            struct worker *worker)
{
    const struct thread_task *task = CONTAINER_OF(base, struct thread_task, task);
    for (size_t i = task->batch_starts[item]; i < batch_end(task, item); i++) {
        const struct process *process = &task->snapshot->processes[task->threads[i].process];
        for (size_t m = 0; starts_process(task, item, i) && m < process->module_count; m++)
            request_define_file(workers, worker, process->modules[m].file);
    }
    const bool inherited = task->kind == REQUEST_UNWIND && worker->is_fresh;
    struct buffer *out = request_begin(worker, inherited ? REQUEST_UNWIND_INHERITED : task->kind);
    for (size_t i = task->batch_starts[item]; i < batch_end(task, item); i++) {
        const struct thread_ref ref = task->threads[i];
        const struct thread *thread = snapshot_thread(task->snapshot, ref);
        const bool may_stop = task->capture && thread->source == SOURCE_PEEK &&
                              capture_may_stop(task->capture, thread);
        if (inherited || task->kind == REQUEST_WALK_IN_PLACE) {
            buffer_add_varint(out, ref.process);
            buffer_add_varint(out, ref.thread);
            if (inherited)
                buffer_add_varint(out, may_stop);
            continue;
        }
        buffer_add_varint(out, starts_process(task, item, i));
        if (starts_process(task, item, i))
            encode_process(out, &task->snapshot->processes[ref.process]);
        buffer_add_varint(out, may_stop);
        encode_thread(out, thread);
    }
}

static void take_stack(struct thread *thread, struct reader *in)
{
    struct stack stack = {0};
    if (decode_stack(in, &stack)) {
        stack_deinit(&thread->stack);
        thread->stack = stack;
        thread->live.needs_unwinding = false;
    } else {
        stack_deinit(&stack);
        in->failed = true;
    }
}

static void take_arguments(const struct thread_task *task, struct thread_ref ref, struct reader *in)
{
    struct thread *thread = snapshot_thread(task->snapshot, ref);
    thread_clear_arguments(thread);
    for (uint64_t count = reader_varint(in); count > 0 && !in->failed; count--) {
        char *text = decode_text(in);
        *PUSH(thread->arguments, thread->argument_count) = text;
    }
    for (uint64_t count = min_u64(reader_varint(in), MOST_WANTED); count > 0 && !in->failed;
         count--)
        *PUSH(task->wanted->items, task->wanted->count) =
            (struct memory_want){ref, reader_varint(in)};
}

static void take_thread(struct thread *thread, struct reader *in)
{
    struct thread walked = {0};
    if (!decode_thread(in, &walked) ||
        (walked.source != SOURCE_IN_PLACE && walked.source != SOURCE_PEEK)) {
        thread_deinit(&walked);
        return;
    }
    walked.live = thread->live;
    thread_deinit(thread);
    *thread = walked;
    /* That worker had only the unwind tables, and no word on whether another stop is to come. */
    thread->live.needs_unwinding = thread->stack.end != END_OUTERMOST ||
                                   thread->source != SOURCE_IN_PLACE ||
                                   stack_has_guess(&thread->stack);
}

static void take_replies(struct task *base, size_t item, struct reader *in)
{
    const struct thread_task *task = CONTAINER_OF(base, struct thread_task, task);
    for (size_t i = task->batch_starts[item]; i < batch_end(task, item) && !in->failed; i++) {
        struct thread *thread = snapshot_thread(task->snapshot, task->threads[i]);
        if (task->kind == REQUEST_UNWIND)
            take_stack(thread, in);
        else if (task->kind == REQUEST_ARGUMENTS)
            take_arguments(task, task->threads[i], in);
        else
            take_thread(thread, in);
    }
}

static struct thread_task task_of_kind(const struct workers *workers, enum request_kind kind)
{
    return (struct thread_task){
        .task = {0, request_threads, take_replies}, .snapshot = workers->snapshot, .kind = kind};
}

/* The registers alone give one frame. */
static void keep_first_frame(const struct process *process, struct thread *thread,
                             enum stack_end end)
{
    stack_deinit(&thread->stack);
    if (process->arch)
        *PUSH(thread->stack.frames, thread->stack.count) = (struct frame){
            .pc = arch_code_address(process->arch, thread->registers.pc), .exact = true};
    thread->stack.end = end;
    thread->live.needs_unwinding = false;
}

static bool unwind_in_batches(struct workers *workers, const struct capture *capture,
                              size_t batch_threads, struct deadline deadline)
{
    struct thread_task task = task_of_kind(workers, REQUEST_UNWIND);
    task.capture = capture;
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; (thread = snapshot_next_thread(task.snapshot, &ref));)
        if (thread->live.needs_unwinding)
            add_thread(&task, ref, batch_threads);
    const bool whole = workers_run(workers, &task.task, deadline);
    task_deinit(&task);
    return whole;
}

bool unwind_threads(struct workers *workers, const struct capture *capture,
                    struct deadline deadline)
{
    /* The second run takes what is left one at a time, so that one bad stack does not cost its
     * batch. */
    const bool whole = unwind_in_batches(workers, capture, BATCH_THREADS, deadline) &&
                       unwind_in_batches(workers, capture, 1, deadline);
    struct thread_ref ref = THREAD_REF_START;
    for (struct thread *thread; (thread = snapshot_next_thread(workers->snapshot, &ref));)
        if (thread->live.needs_unwinding)
            keep_first_frame(&workers->snapshot->processes[ref.process], thread,
                             whole || workers->cannot_start ? END_UNWINDER_FAILED : END_DEADLINE);
    return whole;
}

bool walk_threads_in_place(struct workers *workers, struct capture *capture,
                           struct deadline deadline)
{
    struct thread_task task = task_of_kind(workers, REQUEST_WALK_IN_PLACE);
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; (thread = snapshot_next_thread(task.snapshot, &ref));)
        if (thread->live.needs_stop)
            add_thread(&task, ref, 1);
    struct worker_settings settings = workers->settings;
    settings.in_place = capture;
    struct workers walkers;
    workers_init(&walkers, task.snapshot, &settings);
    const bool whole = workers_run(&walkers, &task.task, deadline);
    workers->libunwind_steps += walkers.libunwind_steps;
    workers->libdw_steps += walkers.libdw_steps;
    workers_deinit(&walkers);
    for (size_t i = 0; i < task.thread_count; i++) {
        struct thread *thread = snapshot_thread(task.snapshot, task.threads[i]);
        thread->live.needs_stop = false;
        thread->live.walked_in_place = true;
    }
    task_deinit(&task);
    return whole;
}

bool resolve_arguments(struct workers *workers, struct memory_wants *wanted,
                       struct deadline deadline)
{
    struct thread_task task = task_of_kind(workers, REQUEST_ARGUMENTS);
    task.wanted = wanted;
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; (thread = snapshot_next_thread(task.snapshot, &ref));)
        if (thread->memory.count && thread->stack.count)
            add_thread(&task, ref, BATCH_THREADS);
    const bool whole = workers_run(workers, &task.task, deadline);
    task_deinit(&task);
    return whole;
}
