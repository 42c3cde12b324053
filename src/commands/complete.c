#include "commands/complete.h"

#include "base/pool.h"
#include "target/stack_window.h"
#include "worker/parent/jit_jobs.h"
#include "worker/parent/runtime_jobs.h"
#include "worker/parent/stack_jobs.h"

enum { MOST_ROUNDS = 10, MOST_HEAP_ROUNDS = 4, MOST_JIT_ROUNDS = 4, THREADS_AT_ONCE = 64 };
/* Capturing again may use this share of the time for stacks; the last walk gets the rest. */
enum { RECAPTURE_PERCENT = 50 };

struct recapture {
    struct pool_job job;
    struct recapture_item {
        struct process *process;
        struct thread *threads[THREADS_AT_ONCE];
        size_t count;
    } * items;
    size_t count;
};

static bool source_offers(const struct process *process, const struct thread *thread,
                          unsigned gives)
{
    const struct source *source = process->space.source;
    return source && source->offers && (source->offers(process, thread) & gives);
}

static unsigned job_flags(const struct run *run, const struct process *process,
                          const struct thread *thread, int round)
{
    /* A stack from a snapshot may get better with files that the first machine lacked. */
    const bool worth_another_try = round == 1 && !process->space.source &&
                                   thread->capture.stack_copy.count && !thread->stack.place_count &&
                                   !stack_is_perfect(&thread->stack);
    if (!thread_has(thread, GIVES_STACK) || (thread->stack.end != END_NONE && !worth_another_try))
        return 0;
    const bool may_get_registers = round < MOST_ROUNDS &&
                                   !thread_has(thread, GIVES_ALL_REGISTERS) &&
                                   source_offers(process, thread, GIVES_ALL_REGISTERS);
    return JOB_WALK | (may_get_registers ? JOB_MAY_GET_REGISTERS : 0U) |
           (thread->wait.presumed ? JOB_FIND_CALL : 0U) |
           (process->space.source && !run->options->no_runtimes ? JOB_INSPECTION_FOLLOWS : 0U);
}

static struct thread_job *list_jobs(const struct run *run, int round, size_t *count)
{
    const struct snapshot *snapshot = &run->snapshot;
    struct thread_job *jobs = NULL;
    *count = 0;
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; (thread = snapshot_next_thread(snapshot, &ref));) {
        const unsigned flags = job_flags(run, &snapshot->processes[ref.process], thread, round);
        if (flags || (round == 1 && wait_needs_lock_identified(&thread->wait)))
            *PUSH(jobs, *count) = (struct thread_job){.thread = ref, .flags = flags};
    }
    return jobs;
}

static bool waits_for_registers(const struct thread_job *job, const struct thread *thread)
{
    return (job->flags & JOB_MAY_GET_REGISTERS) && thread->stack.end == END_REGISTER_UNKNOWN;
}

/* Tells whether capturing the thread again could bring the memory at which its walk ended.
 * `tried` has the addresses that were asked for before, since a second try would not bring them
 * either. */
static bool needs_deeper_copy(const struct thread_job *job, const struct process *process,
                              const struct thread *thread, struct table *tried)
{
    /* A runtime can get the other stack with fewer and shorter stops, and copies less. */
    const bool is_left_to_runtime =
        (job->flags & JOB_INSPECTION_FOLLOWS) && source_offers(process, thread, GIVES_HEAP_COPY);
    const bool lacks_memory = thread->stack.end == END_MEMORY_MISSING ||
                              (thread->stack.end == END_OTHER_STACK && !is_left_to_runtime);
    const uint64_t address = thread->stack.end_address,
                   key = hash_integer((uint32_t)thread->tid, address);
    if (!lacks_memory || !stack_top_of(process, 0, address) ||
        !stack_next_window(process, thread, address).end)
        return false;
    return table_add_new(tried, key) && source_offers(process, thread, GIVES_DEEP_STACK);
}

static void run_recapture(struct pool_job *job, size_t index)
{
    struct recapture_item *item = &CONTAINER_OF(job, struct recapture, job)->items[index];
    item->process->space.source->recapture(item->process, item->threads, item->count);
}

static void add_thread(struct recapture *recapture, struct process *process, struct thread *thread)
{
    struct recapture_item *item = recapture->count ? &recapture->items[recapture->count - 1] : NULL;
    if (!item || item->process != process || item->count == THREADS_AT_ONCE)
        item = PUSH(recapture->items, recapture->count);
    item->process = process;
    item->threads[item->count++] = thread;
}

static bool recapture_short_stacks(struct snapshot *snapshot, const struct thread_job *jobs,
                                   size_t count, struct table *tried, struct deadline deadline)
{
    struct recapture recapture = {.job.run = run_recapture};
    for (size_t i = 0; i < count; i++) {
        struct process *process = &snapshot->processes[jobs[i].thread.process];
        struct thread *thread = &process->threads[jobs[i].thread.thread];
        if (waits_for_registers(&jobs[i], thread))
            thread->request = (struct capture_request){.gives = GIVES_ALL_REGISTERS};
        else if ((jobs[i].flags & JOB_WALK) && needs_deeper_copy(&jobs[i], process, thread, tried))
            thread->request = (struct capture_request){GIVES_DEEP_STACK, thread->stack.end_address};
        if (thread->request.gives)
            add_thread(&recapture, process, thread);
    }
    const bool whole = pool_run(&recapture.job, recapture.count, deadline);
    free(recapture.items);

    /* A walk that waited in vain for registers is taken up again, to search for them instead. */
    for (size_t i = 0; i < count; i++) {
        struct thread *thread = snapshot_thread(snapshot, jobs[i].thread);
        if (waits_for_registers(&jobs[i], thread))
            stack_deinit(&thread->stack);
        thread->request = (struct capture_request){0};
    }
    return whole;
}

/* Stacks can be executable, and a search must not take a pointer into one for a return address. */
static void label_executable_stacks(struct process *process)
{
    for (size_t i = 0; process->arch && i < process->thread_count; i++) {
        const struct thread *thread = &process->threads[i];
        const struct code_mapping *code =
            process_code_at(process, thread->capture.registers.value[process->arch->sp]);
        if (code && !code->path && !process_module_at(process, code->range.start))
            process->code[code - process->code].path = text_copy(STACK_MAPPING_NAME);
    }
}

static void drop_guesses(struct process *process)
{
    for (size_t i = 0; i < process->thread_count; i++)
        stack_drop_guesses(&process->threads[i].stack);
    tasks_drop_guesses(&process->tasks);
}

/* Gives a stack that was never walked the reason for that as its end, and drops a call that the
 * walk has not proven. */
static void conclude_walk(struct thread *thread)
{
    static const enum stack_end ends[OBSTACLE_COUNT] = {
        [OBSTACLE_RUNNING] = END_RUNNING,         [OBSTACLE_UNCONFIRMED] = END_UNCONFIRMED,
        [OBSTACLE_NO_ACCESS] = END_NO_ACCESS,     [OBSTACLE_EXITED] = END_EXITED,
        [OBSTACLE_KERNEL_ONLY] = END_KERNEL_ONLY,
    };
    if (thread->capture.obstacle)
        thread->stack.end = ends[thread->capture.obstacle];
    if (thread->wait.presumed)
        wait_clear(&thread->wait);
}

/* The unwinder knows only that bytes are missing, and not that we chose to leave them out. */
static void name_own_limit(const struct process *process, struct thread *thread)
{
    struct stack *stack = &thread->stack;
    if (stack->end != END_MEMORY_MISSING || !stack_top_of(process, 0, stack->end_address))
        return;
    const uint64_t sp = thread->capture.registers.value[process->arch->sp];
    if (stack_limit_reached(thread))
        stack->end = stack_limit_reached(thread);
    else if (!thread_has(thread, GIVES_DEEP_STACK))
        stack->end = stack->end_address > sp && stack->end_address < thread->capture.stack_top
                         ? END_SAMPLE_FULL
                         : END_OTHER_STACK;
}

static void walk_and_recapture(struct run *run, struct deadline deadline)
{
    struct table tried = {0};
    for (int round = 1;; round++) {
        size_t count;
        AUTO_FREE struct thread_job *jobs = list_jobs(run, round, &count);
        const bool walked = examine_threads(&run->workers, jobs, count, deadline);
        run_end_stage(run, STAGE_UNWIND, walked);
        if (!count || !walked || round == MOST_ROUNDS)
            break;
        const bool captured = recapture_short_stacks(&run->snapshot, jobs, count, &tried,
                                                     deadline_share(deadline, RECAPTURE_PERCENT));
        run_end_stage(run, STAGE_CAPTURE, captured);
        if (!captured)
            round = MOST_ROUNDS - 1;
    }
    table_deinit(&tried);
}

static void walk_stacks(struct run *run, struct deadline deadline)
{
    int round = 0;
    do
        walk_and_recapture(run, deadline);
    while (round++ < MOST_JIT_ROUNDS &&
           add_jit_modules(&run->workers, deadline_share(deadline, RECAPTURE_PERCENT)));
    for (size_t p = 0; p < run->snapshot.process_count; p++)
        for (size_t t = 0; t < run->snapshot.processes[p].thread_count; t++)
            conclude_walk(&run->snapshot.processes[p].threads[t]);
}

static void offer_heap_copies(struct run *run, bool is_possible)
{
    const enum heap_offer offer = run->options->samples ? OFFER_UNLESS_STILL : OFFER_IF_NEEDED;
    struct thread_ref ref = THREAD_REF_START;
    for (struct thread *thread; (thread = snapshot_next_thread(&run->snapshot, &ref));) {
        const struct process *process = &run->snapshot.processes[ref.process];
        thread->heap_offer = is_possible && process->awaits_inspection &&
                                     source_offers(process, thread, GIVES_HEAP_COPY)
                                 ? offer
                                 : OFFER_NONE;
    }
}

/* Returns false if no thread has a plan. */
static bool recapture_with_heaps(struct run *run, struct deadline deadline)
{
    struct recapture recapture = {.job.run = run_recapture};
    struct thread_ref ref = THREAD_REF_START;
    for (struct thread *thread; (thread = snapshot_next_thread(&run->snapshot, &ref));) {
        if (!thread->heap_plan)
            continue;
        thread->request.gives = GIVES_HEAP_COPY;
        add_thread(&recapture, &run->snapshot.processes[ref.process], thread);
    }
    /* Each of these threads has a whole stack already, so running out of time loses nothing. */
    if (recapture.count)
        pool_run(&recapture.job, recapture.count, deadline);
    for (size_t i = 0; i < recapture.count; i++) {
        for (size_t t = 0; t < recapture.items[i].count; t++) {
            struct thread *thread = recapture.items[i].threads[t];
            free(thread->heap_plan);
            thread->heap_plan = NULL;
            thread->request = (struct capture_request){0};
        }
    }
    free(recapture.items);
    return recapture.count;
}

/* The last round offers no capture, so that the runtimes give what they have. */
static void add_runtime_frames(struct run *run, struct deadline deadline)
{
    const struct deadline recapture_by = deadline_share(deadline, RECAPTURE_PERCENT);
    choose_processes_to_inspect(&run->snapshot);
    for (int round = 0;; round++) {
        offer_heap_copies(run, round < MOST_HEAP_ROUNDS && !deadline_passed(recapture_by));
        run_end_stage(run, STAGE_UNWIND, inspect_runtimes(&run->workers, deadline));
        if (!recapture_with_heaps(run, recapture_by))
            break;
        run_end_stage(run, STAGE_CAPTURE, true);
        walk_stacks(run, deadline);
    }
    struct thread_ref ref = THREAD_REF_START;
    for (struct thread *thread; (thread = snapshot_next_thread(&run->snapshot, &ref));)
        memory_deinit(&thread->capture.heap_copy);
}

void complete_stacks(struct run *run)
{
    for (size_t i = 0; i < run->snapshot.process_count; i++)
        label_executable_stacks(&run->snapshot.processes[i]);
    const struct deadline deadline = deadline_share(run->deadline, UNWIND_PERCENT);
    walk_stacks(run, deadline);
    if (!run->options->no_runtimes)
        add_runtime_frames(run, deadline);
    for (size_t p = 0; p < run->snapshot.process_count; p++) {
        struct process *process = &run->snapshot.processes[p];
        const bool is_live = process->space.source && process->space.source->recapture;
        for (size_t t = 0; is_live && t < process->thread_count; t++)
            name_own_limit(process, &process->threads[t]);
    }
    for (size_t i = 0; run->options->unwind.no_guess && i < run->snapshot.process_count; i++)
        drop_guesses(&run->snapshot.processes[i]);
    snapshot_filter_tasks(&run->snapshot, &run->options->capture.filter);
}
