#include "capture/moved_code.h"

#include "base/pool.h"
#include "capture/remote.h"

/* A plugin may have been replaced and put back before we look again. A program that does so shows
 * it if it is watched for as long as the dump has taken, which this limits. */
#define LONGEST_WATCH (40 * MILLISECOND)
enum { LOOKS = 12 };

/* One module that frames lie in, or one address that lay in no code. */
struct doubt {
    uint64_t address;
    struct module *module;
    bool moved;
};

struct recheck {
    struct process *process;
    struct doubt *doubts;
    size_t count;
};

struct moved_code_job {
    struct pool_job job;
    const struct snapshot *snapshot;
    struct recheck *rechecks;
    size_t count;
};

/* The program, the vDSO and the library in which a thread begins are never unloaded. */
static bool is_permanent(const struct snapshot *snapshot, const struct process *process,
                         const struct stack *stack, const struct module *module)
{
    const struct module *program = process_module_at(process, live_process(process)->start_code);
    for (size_t i = stack->count; stack->end == END_OUTERMOST && i > 0 && stack->count - i < 2; i--)
        if (process_module_at(process, frame_lookup_address(&stack->frames[i - 1])) == module)
            return true;
    return module == program || snapshot->files[module->file]->image.size;
}

static struct doubt *find_doubt(const struct recheck *recheck, uint64_t address)
{
    const struct module *module = process_module_at(recheck->process, address);
    for (size_t i = 0; i < recheck->count; i++)
        if (module ? recheck->doubts[i].module == module : recheck->doubts[i].address == address)
            return &recheck->doubts[i];
    return NULL;
}

static void add_doubt(struct recheck *recheck, uint64_t address)
{
    if (!find_doubt(recheck, address))
        *PUSH(recheck->doubts, recheck->count) = (struct doubt){
            address, (struct module *)process_module_at(recheck->process, address), false};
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
                 : i == 0 && !process_code_at(recheck->process, address))
            add_doubt(recheck, address);
    }
    if (stack->end == END_BAD_ADDRESS)
        add_doubt(recheck, stack->end_address);
}

/* A file system gives a new file the inode of one that was just deleted. */
static bool has_other_build_id(struct remote *remote, const struct module *module,
                               const struct file *file)
{
    static const uint8_t note[] = {3, 0, 0, 0, 'G', 'N', 'U', 0};
    uint8_t page[SMALLEST_PAGE];
    const size_t size =
        file->build_id.size ? remote_read(remote, module->base, page, sizeof page) : 0;
    return memmem(page, size, note, sizeof note) &&
           !memmem(page, size, file->build_id.bytes, file->build_id.size);
}

static bool has_moved(const struct snapshot *snapshot, struct remote *remote,
                      const struct maps *maps, const struct doubt *doubt)
{
    const struct map_entry *now = maps_find(maps, doubt->address);
    const struct live_process *live = live_process(remote->process);
    const struct code_identity *before = NULL;
    for (size_t i = 0; i < live->code_count; i++)
        if (doubt->address >= live->code[i].range.start && doubt->address < live->code[i].range.end)
            before = &live->code[i];
    if (!now || !now->executable || !before)
        return (now && now->executable) != (before != NULL);
    return now->inode != before->inode ||
           (now->inode && now->start - now->offset != before->origin) ||
           (doubt->module &&
            has_other_build_id(remote, doubt->module, snapshot->files[doubt->module->file]));
}

static void look_again(const struct snapshot *snapshot, struct remote *remote,
                       struct recheck *recheck)
{
    struct maps maps = {0};
    if (proc_read_maps(remote->folder, remote->tid, "maps", &maps) && maps.count)
        for (size_t i = 0; i < recheck->count; i++)
            recheck->doubts[i].moved |= has_moved(snapshot, remote, &maps, &recheck->doubts[i]);
    maps_deinit(&maps);
}

/* Returns the index of the first frame in code that is in doubt, or the count of frames. */
static size_t first_in_doubt(const struct recheck *recheck, const struct stack *stack,
                             bool only_moved)
{
    for (size_t i = 0; i < stack->count; i++) {
        const struct doubt *doubt = find_doubt(recheck, frame_lookup_address(&stack->frames[i]));
        if (doubt && (doubt->moved || !only_moved))
            return i;
    }
    return stack->count;
}

static void mark_thread(const struct recheck *recheck, struct thread *thread)
{
    struct stack *stack = &thread->stack;
    const struct doubt *beyond =
        stack->end == END_BAD_ADDRESS ? find_doubt(recheck, stack->end_address) : NULL;
    const size_t first = first_in_doubt(recheck, stack, true);
    for (size_t i = first; i < stack->count; i++)
        stack->frames[i].guessed = stack->code_moved = true;
    if ((beyond && beyond->moved) || (stack->code_moved && stack->end != END_OUTERMOST))
        stack->end = END_CODE_MOVED;
}

/* Loading a file always causes page faults, so a process that has had none has loaded nothing. */
static bool has_faulted(const struct remote *remote)
{
    struct proc_stat stat;
    const uint64_t before = live_process(remote->process)->faults;
    return proc_read_process_stat(remote->folder, &stat) && (stat.faults != before || !before);
}

static void recheck_process(struct pool_job *pool_job, size_t index)
{
    const struct moved_code_job *job = CONTAINER_OF(pool_job, struct moved_code_job, job);
    struct recheck *recheck = &job->rechecks[index];
    struct process *process = recheck->process;
    AUTO_REMOTE struct remote remote;
    if (!remote_reopen(&remote, process) || live_process(process)->memory_stuck ||
        !has_faulted(&remote))
        return;
    const int64_t watch =
        (int64_t)min_u64((uint64_t)(clock_now() - live_process(process)->mapped_at), LONGEST_WATCH);
    pool_blame(&live_process(process)->memory_stuck);
    look_again(job->snapshot, &remote, recheck);

    /* Code cannot be unloaded under a sleeping thread, so for such a thread that look was proof. */
    AUTO_FREE struct thread **unproven = ALLOCATE(struct thread *, process->thread_count);
    size_t count = 0;
    for (size_t i = 0; i < process->thread_count; i++) {
        struct thread *thread = &process->threads[i];
        mark_thread(recheck, thread);
        if (!thread->stack.code_moved &&
            first_in_doubt(recheck, &thread->stack, false) < thread->stack.count &&
            !remote.reader.is_still(&remote.reader, thread))
            unproven[count++] = thread;
    }
    const struct deadline end = deadline_after(watch);
    for (int look = 0; count && look < LOOKS && !deadline_passed(end); look++) {
        pool_expect_long_wait();
        /* The pauses differ, so that they cannot keep step with the program's own rhythm. */
        clock_sleep(watch * look / (LOOKS * LOOKS / 2));
        look_again(job->snapshot, &remote, recheck);
    }
    for (size_t i = 0; i < count; i++)
        mark_thread(recheck, unproven[i]);
}

bool mark_moved_code(struct snapshot *snapshot, struct deadline deadline)
{
    struct moved_code_job job = {.job.run = recheck_process, .snapshot = snapshot};
    for (size_t p = 0; p < snapshot->process_count; p++) {
        struct recheck recheck = {.process = &snapshot->processes[p]};
        for (size_t t = 0; t < recheck.process->thread_count; t++)
            list_doubts(snapshot, &recheck, &recheck.process->threads[t].stack);
        if (recheck.count)
            *PUSH(job.rechecks, job.count) = recheck;
    }
    const bool whole = pool_run(&job.job, job.count, deadline);
    for (size_t i = 0; i < job.count; i++)
        free(job.rechecks[i].doubts);
    free(job.rechecks);
    return whole;
}
