#include "capture/moved_code.h"

#include "base/pool.h"
#include "capture/code_views.h"

/* A plugin may have been replaced and put back before we look again. A program that does so shows
 * it in this many looks. */
enum { LOOKS = 20 };
#define LONGEST_WATCH (30 * MILLISECOND)
#define PAUSE_STEP (13 * MICROSECOND)

/* One file that frames lie in, or one address that lay in no code. */
struct doubt {
    uint64_t address;
    uint64_t file_start; /* or 0 */
    bool moved;
};

struct recheck {
    struct process *process;
    struct doubt *doubts;
    size_t count;
    bool linker_worked; /* since the first view */
    bool is_done;       /* the process answered throughout */
};

struct moved_code_job {
    struct pool_job job;
    struct recheck *rechecks;
    size_t count;
};

/* The program, its dynamic linker, the vDSO and the library in which a thread begins are never
 * unloaded. */
static bool is_permanent(const struct snapshot *snapshot, const struct process *process,
                         const struct stack *stack, const struct module *module)
{
    const struct module *program = process_module_at(process, live_process(process)->start_code);
    for (size_t i = stack->count; stack->end == END_OUTERMOST && i > 0 && stack->count - i < 2; i--)
        if (process_module_at(process, frame_lookup_address(&stack->frames[i - 1])) == module)
            return true;
    return module == program ||
           module == process_module_at(process, live_process(process)->views.linker_data.start) ||
           snapshot->files[module->file]->image.size;
}

/* A file that was being unloaded may have had no headers left, and so be no module. Frames still
 * show its path. */
static uint64_t file_start_at(const struct process *process, uint64_t address)
{
    const struct module *module = process_module_at(process, address);
    if (module)
        return module->base;
    const struct code_mapping *code = process_code_at(process, address);
    return code && code->path && code->path[0] == '/' ? code->range.start : 0;
}

static struct doubt *find_doubt(const struct recheck *recheck, uint64_t address)
{
    const uint64_t start = file_start_at(recheck->process, address);
    for (size_t i = 0; i < recheck->count; i++)
        if (start ? recheck->doubts[i].file_start == start : recheck->doubts[i].address == address)
            return &recheck->doubts[i];
    return NULL;
}

static void add_doubt(struct recheck *recheck, uint64_t address)
{
    if (!find_doubt(recheck, address))
        *PUSH(recheck->doubts, recheck->count) =
            (struct doubt){address, file_start_at(recheck->process, address), false};
}

static void list_doubts(const struct snapshot *snapshot, struct recheck *recheck,
                        const struct stack *stack)
{
    const struct module *last = NULL;
    for (size_t i = 0; i < stack->count; i++) {
        const uint64_t address = frame_lookup_address(&stack->frames[i]);
        if (last && address >= last->base && address < last->end)
            continue;
        last = process_module_at(recheck->process, address);
        if (last ? !is_permanent(snapshot, recheck->process, stack, last)
                 : file_start_at(recheck->process, address) ||
                       (i == 0 && !process_code_at(recheck->process, address)))
            add_doubt(recheck, address);
    }
    if (stack->end == END_BAD_ADDRESS)
        add_doubt(recheck, stack->end_address);
}

static void look_again(struct remote *remote, struct recheck *recheck)
{
    struct process now = {0};
    if (code_read_layout(remote, &now))
        for (size_t i = 0; i < recheck->count; i++)
            recheck->doubts[i].moved |=
                code_differs(recheck->process, &now, recheck->doubts[i].address);
    process_clear_mappings(&now);
}

/* A walk in place has a later moment than the capture that the view was read for. */
static const struct code_view *view_of(const struct process *process, const struct thread *thread)
{
    return thread->capture.method == CAPTURE_IN_PLACE ? NULL : live_thread(process, thread)->view;
}

static bool has_moved(const struct recheck *recheck, const struct thread *thread, uint64_t address)
{
    const struct process *process = recheck->process;
    const struct doubt *doubt = find_doubt(recheck, address);
    const struct code_view *view = view_of(process, thread);
    if (!doubt || !view)
        return doubt && doubt->moved;
    /* What the dynamic linker does later is no matter, but it knows nothing of code that a program
     * maps by itself. */
    return code_differs(process, code_view_layout(process, view), address) ||
           (doubt->moved && (!doubt->file_start || !recheck->linker_worked));
}

static void mark_thread(const struct recheck *recheck, struct thread *thread)
{
    struct stack *stack = &thread->stack;
    bool moved = false;
    for (size_t i = 0; i < stack->count; i++) {
        moved = moved || has_moved(recheck, thread, frame_lookup_address(&stack->frames[i]));
        stack->frames[i].guessed |= moved;
    }
    stack->code_moved |= moved;
    if ((stack->end == END_BAD_ADDRESS && has_moved(recheck, thread, stack->end_address)) ||
        (moved && stack->end != END_OUTERMOST))
        stack->end = END_CODE_MOVED;
}

static bool is_in_doubt(const struct recheck *recheck, const struct stack *stack)
{
    for (size_t i = 0; !stack->code_moved && i < stack->count; i++)
        if (find_doubt(recheck, frame_lookup_address(&stack->frames[i])))
            return true;
    return false;
}

/* Marks the threads whose code has been seen to move, and returns how many others are left. */
static size_t drop_marked(const struct recheck *recheck, struct thread **threads, size_t count)
{
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        mark_thread(recheck, threads[i]);
        if (!threads[i]->stack.code_moved)
            threads[left++] = threads[i];
    }
    return left;
}

/* A look counts only if the dynamic linker has worked since the last, as the process may be waiting
 * for a CPU. If too few count, the doubts stand. */
static void watch(struct remote *remote, struct recheck *recheck, struct thread **threads,
                  size_t count)
{
    const struct deadline end = deadline_after(LONGEST_WATCH);
    uint64_t stamp = code_stamp(remote);
    int looks = 0;
    while (count && looks < LOOKS && !deadline_passed(end)) {
        pool_expect_long_wait();
        /* The pauses differ, so that they cannot keep step with the program's own rhythm. */
        clock_sleep(PAUSE_STEP * (looks + 1));
        const uint64_t earlier = stamp;
        stamp = code_stamp(remote);
        if (stamp && stamp == earlier)
            continue;
        look_again(remote, recheck);
        looks++;
        count = drop_marked(recheck, threads, count);
    }
    for (size_t i = 0; stamp && looks < LOOKS && i < recheck->count; i++)
        recheck->doubts[i].moved |= recheck->doubts[i].file_start != 0;
    drop_marked(recheck, threads, count);
}

static void recheck_process(struct pool_job *pool_job, size_t index)
{
    struct recheck *recheck = &CONTAINER_OF(pool_job, struct moved_code_job, job)->rechecks[index];
    struct process *process = recheck->process;
    struct live_process *live = live_process(process);
    AUTO_REMOTE struct remote remote;
    const bool looks =
        remote_reopen(&remote, process) && !live->memory_stuck && code_could_have_changed(&remote);
    if (looks) {
        pool_blame(&live->memory_stuck);
        look_again(&remote, recheck);
        recheck->linker_worked = code_has_changed(&remote);
    }
    const bool needs_proof = looks && (recheck->linker_worked || !live->views.knows_linker);
    AUTO_FREE struct thread **unproven = ALLOCATE(struct thread *, process->thread_count);
    size_t count = 0;
    for (size_t i = 0; i < process->thread_count; i++) {
        struct thread *thread = &process->threads[i];
        mark_thread(recheck, thread);
        /* Code cannot be unloaded under a sleeping thread, so for such a thread that look was
         * proof. */
        if (needs_proof && !view_of(process, thread) && is_in_doubt(recheck, &thread->stack) &&
            !remote.reader.is_still(&remote.reader, thread))
            unproven[count++] = thread;
    }
    if (count)
        watch(&remote, recheck, unproven, count);
    recheck->is_done = remote.folder >= 0 && !live->memory_stuck;
}

/* A process that has gone or does not answer cannot clear the stacks that lack a proof. Those of
 * sleepers are left alone if no load was seen, since then only our reads have failed. */
static void conclude_unwatched(struct recheck *recheck)
{
    const struct process *process = recheck->process;
    const struct code_views *views = &live_process(process)->views;
    recheck->linker_worked = true;
    for (size_t i = 0; views->knows_linker && i < recheck->count; i++)
        recheck->doubts[i].moved |= recheck->doubts[i].file_start != 0;
    for (size_t i = 0; i < process->thread_count; i++)
        if (views->newest != views->first ||
            !thread_has(&process->threads[i], GIVES_UNBROKEN_SLEEP))
            mark_thread(recheck, &process->threads[i]);
}

bool mark_moved_code(struct snapshot *snapshot, struct deadline deadline)
{
    struct moved_code_job job = {.job.run = recheck_process};
    for (size_t p = 0; p < snapshot->process_count; p++) {
        struct recheck recheck = {.process = &snapshot->processes[p]};
        for (size_t t = 0; t < recheck.process->thread_count; t++)
            list_doubts(snapshot, &recheck, &recheck.process->threads[t].stack);
        if (recheck.count)
            *PUSH(job.rechecks, job.count) = recheck;
    }
    const bool whole = pool_run(&job.job, job.count, deadline);
    for (size_t i = 0; i < job.count; i++) {
        if (!job.rechecks[i].is_done)
            conclude_unwatched(&job.rechecks[i]);
        free(job.rechecks[i].doubts);
    }
    free(job.rechecks);
    return whole;
}
