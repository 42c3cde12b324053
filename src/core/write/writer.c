/* Takes one core through its steps: look, prepare, perhaps precopy, hold and copy, release, finish.
 */
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/pool.h"
#include "capture/capture.h"
#include "capture/peek.h"
#include "core/write/precopy.h"
#include "core/write/threads.h"

/* A thread that was abandoned gets this long to wake, so that the job can be cleaned up. */
#define SETTLE_TIME (200 * MILLISECOND)

enum { EXEC_ATTEMPTS = 3 };

/* A further round of a precopy costs a hold, so it must spare the last hold much copying. */
enum { MOST_EARLY_ROUNDS = 3, WORTH_A_ROUND = 8 << 20 };

struct holder {
    struct pool_job pool_job;
    struct group_hold group;
    struct core_job *job;
    struct core_result *result;
    bool copied;
};

void core_result_deinit(struct core_result *result)
{
    for (size_t i = 0; i < result->warning_count; i++)
        free(result->warnings[i]);
    free(result->warnings);
    free(result->program);
    free(result->sysroot);
    *result = (struct core_result){0};
}

/* Peeks at every thread, which finds the ones that cannot be stopped and disturbs none. */
static bool look(struct core_job *job)
{
    struct process *process = job->process;
    capture_processes(&job->capture, job->request.deadline);
    /* If the id was a thread's, capture again: a core always covers the whole process. */
    if (process->named_tid && process_has_stacks(process)) {
        process->named_tid = 0;
        capture_processes(&job->capture, job->request.deadline);
    }
    capture_finish(&job->capture);
    for (size_t i = 0; i < process->thread_count; i++)
        memory_deinit(&process->threads[i].stack_copy);
    if (!core_may_go_on(job))
        return false;
    if (process->status == PROCESS_KERNEL)
        return core_fail(job, "it is a kernel thread, which has no memory of its own");
    if (!process_has_stacks(process) || !process->arch || live_process(process)->memory_stuck ||
        live_process(process)->proc_stuck || live_process(process)->replaced)
        return core_fail(job, "%s", process->problem ? process->problem : "it cannot be read");
    return true;
}

/* After a long copy the threads are elsewhere, and what is safe to stop must be judged anew. */
static bool look_again(struct core_job *job)
{
    struct live_process *live = live_process(job->process);
    const uint64_t first_frame = job->process->space.first_frame, start_code = live->start_code;
    return look(job) &&
           ((job->process->space.first_frame == first_frame && live->start_code == start_code) ||
            core_fail(job, "it replaced its program during the dump"));
}

static void guess_threads(struct core_job *job)
{
    const struct process *process = job->process;
    for (size_t i = 0; i < process->thread_count; i++) {
        const struct thread *thread = &process->threads[i];
        if (thread_has(thread, GIVES_STACK))
            *PUSH(job->threads, job->thread_count) =
                (struct core_thread){.is_main = thread->tid == process->pid,
                                     .sp = thread->registers.value[process->arch->sp]};
    }
}

static void open_output(struct core_job *job)
{
    core_output_open(job);
}

/* Picks a live thread to read memory through, since the one used before may have ended. */
static bool find_reader(struct core_job *job)
{
    const struct process *process = job->process;
    struct proc_stat stat;
    for (size_t i = 0; i < process->thread_count; i++) {
        job->remote.tid = process->threads[i].tid;
        if (proc_read_stat(job->remote.task, job->remote.tid, &stat) && !stat.is_exiting)
            return true;
    }
    return core_fail_exited(job);
}

static bool plan(struct core_job *job)
{
    remote_deinit(&job->forced);
    remote_init(&job->forced, job->process, -1);
    job->forced.tid = job->remote.tid;
    job->forced.mem = proc_open(proc_path(job->remote.task, job->remote.tid, "mem"));
    return core_plan(job);
}

/* Makes a trial plan before the target is stopped. This also faults in the pages and the code that
 * the real plan will need. */
static void prepare(struct core_job *job)
{
    remote_reopen(&job->remote, job->process);
    if (!find_reader(job))
        return;
    core_notes_prepare(job);
    guess_threads(job);
    const bool planned = plan(job);
    if (planned && job->request.precopy && job->request.mode != CORE_MINI && !core_fits_stage(job))
        precopy_begin(job);
    if (planned && core_output_reserve(job) && !job->precopy)
        core_stage_prepare(job);
    free(job->threads);
    job->threads = NULL;
    job->thread_count = 0;
}

static void begin_precopy(struct core_job *job)
{
    job->precopy->start_time = clock_now();
    tracking_open(job);
    if (job->precopy->clear_refs < 0)
        idleness_begin(job);
}

static void plan_again(struct core_job *job)
{
    if (find_reader(job) && plan(job) && job->precopy->clear_refs >= 0)
        tracking_expire(job);
}

static void begin_pass(struct core_job *job)
{
    core_copy_prepare(job);
}

static void restart_tracking(struct core_job *job)
{
    tracking_expire(job);
    if (core_beat(job))
        tracking_restart(job);
}

static void plan_copy(struct core_job *job)
{
    if (!plan(job))
        return;
    if (job->precopy)
        precopy_expire(job);
    if (core_head_build(job))
        core_copy_prepare(job);
}

static void finish(struct core_job *job)
{
    if ((job->staged || job->seekable) && !core_head_write(job))
        return;
    if (core_stage_write(job) && (!job->precopy || precopy_erase_leftovers(job)))
        core_output_finish(job);
}

/* A dying process's pages read as zeros or not at all, so such a copy must not be kept as a
 * core. */
static bool check_unchanged(struct core_job *job, const struct remote *remote,
                            const struct hold *held)
{
    uint8_t registers[MAX_REGSET_SIZE];
    struct proc_stat stat;
    if ((held && !hold_read_regset(held, NT_PRSTATUS, registers, sizeof registers)) ||
        !proc_read_stat(remote->task, job->remote.tid, &stat) || stat.is_exiting)
        return core_fail_exited(job);
    live_process(job->process)->replaced =
        stat.start_stack != job->process->space.first_frame ||
        stat.start_code != live_process(job->process)->start_code;
    return !live_process(job->process)->replaced ||
           core_fail(job, "it replaced its program during the dump");
}

static void while_held(struct group_hold *group, struct remote *remote)
{
    struct holder *holder = CONTAINER_OF(group, struct holder, group);
    struct core_job *job = holder->job;
    core_hold_sleepers(group, remote);
    if (job->precopy) {
        job->precopy->target_runs = false;
        job->precopy->hold_time = clock_now();
        idleness_judge(job->precopy, group, remote);
    }
    const struct hold *held = core_add_threads(job, holder->result, group, remote);
    if (held)
        job->remote.tid = held->tid;
    if ((!held && !find_reader(job)) || !check_unchanged(job, remote, held))
        return;
    if (job->thread_count == 0)
        core_fail(job, "none of its threads could be stopped or peeked: %s",
                  holder->result->warning_count ? holder->result->warnings[0] : "they have exited");
    else
        holder->copied = core_watch(job, plan_copy, 1, CORE_PATIENCE) && core_copy(job) &&
                         check_unchanged(job, remote, held);
}

/* A page that was written between reading the bits and clearing them would be missed, so the bits
 * are cleared only if no thread can run. */
static void while_held_briefly(struct group_hold *group, struct remote *remote)
{
    struct holder *holder = CONTAINER_OF(group, struct holder, group);
    bool all_held = true;
    for (size_t i = 0; i < group->count; i++) {
        struct thread *thread = &remote->process->threads[i];
        const bool held = hold_poll(&group->holds[i]) == HOLD_STOPPED &&
                          stop_take_registers(remote, thread, &group->holds[i]);
        if (held && thread->call_disturbed)
            core_warn_of_thread(holder->result, thread, "had a system call cut short by the stop");
        if (held)
            holder->job->remote.tid = thread->tid;
        all_held &= held || thread->state == 'Z' || group->holds[i].state == HOLD_GONE;
    }
    holder->result->rounds += all_held;
    holder->copied = !all_held || core_watch(holder->job, restart_tracking, 1, CORE_PATIENCE);
}

static void run_holder(struct pool_job *pool_job, size_t unused)
{
    (void)unused;
    struct holder *holder = CONTAINER_OF(pool_job, struct holder, pool_job);
    AUTO_REMOTE struct remote remote;
    const bool alive = remote_reopen(&remote, holder->job->process);
    /* The pool runs a job again if it got stuck. This one must not run twice, since the first run
     * may have left half a set of notes. */
    if (holder->group.holds || live_process(holder->job->process)->proc_stuck)
        return;
    if (alive)
        stop_together(&remote, &holder->group);
    else
        core_fail_exited(holder->job);
}

static uint32_t longest_pause(const struct process *process)
{
    uint32_t longest = 0;
    for (size_t i = 0; i < process->thread_count; i++)
        longest = (uint32_t)max_u64(longest, process->threads[i].stopped_us);
    return longest;
}

static bool hold_for(struct core_job *job, struct core_result *result,
                     void (*action)(struct group_hold *group, struct remote *remote))
{
    struct holder holder = {{.run = run_holder}, {.action = action}, job, result, false};
    pool_run(&holder.pool_job, 1, job->request.deadline);
    result->held_until_exit = holder.group.holds != NULL;
    free(holder.group.holds);
    result->pause_us += longest_pause(job->process);
    return core_may_go_on(job) &&
           (holder.copied || core_fail(job, "its /proc files or its memory do not answer"));
}

static bool copy_while_running(struct core_job *job)
{
    return core_watch(job, begin_pass, 1, CORE_PATIENCE) && core_copy(job) &&
           core_watch(job, plan_again, 1, CORE_PATIENCE);
}

/* Rounds go on while the process writes much, but clearly less than was copied meanwhile. */
static bool copy_written_pages(struct core_job *job, struct core_result *result)
{
    uint64_t copied = job->expected;
    for (unsigned round = 0; round < MOST_EARLY_ROUNDS && result->rounds == round; round++) {
        const uint64_t written = job->precopy->written_size;
        if (written < WORTH_A_ROUND || written > copied / 4 * 3)
            break;
        copied = written;
        if (!look_again(job) || !hold_for(job, result, while_held_briefly) ||
            !copy_while_running(job))
            return false;
    }
    return true;
}

/* Without tracking, the second pass takes the mappings that were made during the first. */
static bool precopy(struct core_job *job, struct core_result *result)
{
    return core_watch(job, begin_precopy, 1, CORE_PATIENCE) && copy_while_running(job) &&
           (job->precopy->clear_refs >= 0 ? copy_written_pages(job, result)
                                          : copy_while_running(job)) &&
           core_watch(job, core_stage_prepare, 1, CORE_PATIENCE) && look_again(job);
}

static void describe_moment(const struct core_job *job, struct core_result *result)
{
    const struct precopy *state = job->precopy;
    if (!state) {
        result->moment = job->request.precopy ? MOMENT_TOO_SMALL : MOMENT_ALL_HELD;
        return;
    }
    result->moment = state->clear_refs >= 0 ? MOMENT_TRACKED
                     : state->none_ran      ? MOMENT_NONE_RAN
                                            : MOMENT_HEAP_OLDER;
    result->rounds++;
    result->heap_age = state->hold_time - state->start_time;
    result->why_untracked = state->why_untracked;
}

static bool has_own_root(const struct remote *remote)
{
    AUTO_FREE char *theirs = proc_read_link(proc_path(remote->task, remote->tid, "ns/mnt"));
    AUTO_FREE char *ours = proc_read_link((struct proc_path){AT_FDCWD, "/proc/self/ns/mnt"});
    return theirs && ours && strcmp(theirs, ours) != 0;
}

static void describe(const struct core_job *job, struct core_result *result)
{
    const struct remote *remote = &job->remote;
    result->streamed = job->file.folder < 0;
    result->size = job->data_offset + job->data_size;
    result->stored = job->stored;
    result->thread_count = job->thread_count;
    describe_moment(job, result);
    if (has_own_root(remote))
        result->sysroot = text_format("/proc/%" PRId32 "/root", remote->tid);
    result->program = proc_read_link(proc_path(remote->task, remote->tid, "exe"));
    if (result->program && (result->sysroot || path_strip_deleted(result->program)))
        text_replace(&result->program, text_format("/proc/%" PRId32 "/exe", remote->tid));
    if (job->unreadable)
        *PUSH(result->warnings, result->warning_count) =
            text_format("%s of its memory could not be read, and is saved as zeros",
                        size_in_words(job->unreadable).text);
}

static struct core_job *job_create(const struct core_request *request)
{
    struct core_job *job = ALLOCATE(struct core_job, 1);
    job->request = *request;
    job->page = (uint64_t)sysconf(_SC_PAGESIZE);
    job->file = (struct new_file){.fd = -1, .folder = -1};
    pthread_mutex_init(&job->lock, NULL);
    job->process = PUSH(job->snapshot.processes, job->snapshot.process_count);
    job->process->pid = request->pid;
    job->process->start_time = request->start_time;
    capture_init(&job->capture, &job->snapshot,
                 &(struct capture_options){.stop = STOP_ALL,
                                           .spare_sandboxed = !request->stop_sandboxed,
                                           .peek_first = true});
    job->remote = job->forced = (struct remote){.task = -1, .mem = -1};
    return job;
}

static void job_destroy(struct core_job *job)
{
    /* The stuck thread may wake at any time, so even its descriptors must stay as they are. */
    if (job->abandoned && !pool_await_abandoned(deadline_after(SETTLE_TIME))) {
        if (job->file.fd >= 0 && job->file.temporary)
            unlinkat(job->file.folder, job->file.temporary, 0);
        return;
    }
    /* The shell made this file for our standard output, so all we can do is to empty it. */
    if (job->failed && job->seekable && job->file.folder < 0 && ftruncate(job->file.fd, 0) != 0)
        complain("a partial core remains in %s", job->file.path);
    new_file_deinit(&job->file);
    core_copy_free(job);
    precopy_free(job->precopy);
    remote_deinit(&job->remote);
    remote_deinit(&job->forced);
    memory_deinit(&job->unheld_stacks);
    maps_deinit(&job->maps);
    buffer_deinit(&job->auxv);
    buffer_deinit(&job->first_status);
    buffer_deinit(&job->thread_notes);
    buffer_deinit(&job->thread_records);
    buffer_deinit(&job->absent_records);
    buffer_deinit(&job->head);
    free(job->threads);
    free(job->pieces);
    snapshot_deinit(&job->snapshot);
    capture_deinit(&job->capture);
    free(job);
}

static bool run(struct core_job *job, struct core_result *result)
{
    capture_host(&job->snapshot, false);
    /* Opening a FIFO waits for its reader, and closing a file may wait for a server. */
    return look(job) && core_watch(job, open_output, 1, CORE_ENDLESS_PATIENCE) &&
           core_watch(job, prepare, 1, CORE_PATIENCE) && (!job->precopy || precopy(job, result)) &&
           hold_for(job, result, while_held) && core_watch(job, finish, 1, CORE_ENDLESS_PATIENCE);
}

bool core_write(const struct core_request *request, struct core_result *result, struct error *error)
{
    *result = (struct core_result){0};
    for (int attempt = 1;; attempt++) {
        struct core_job *job = job_create(request);
        const bool saved = run(job, result);
        result->status = job->exited ? PROCESS_EXITED : job->process->status;
        result->pid = job->process->pid;
        if (saved)
            describe(job, result);
        else
            *error = job->error;
        const bool again = !saved && live_process(job->process)->replaced && !job->copied;
        job_destroy(job);
        if (!again || attempt == EXEC_ATTEMPTS)
            return saved;
        core_result_deinit(result);
    }
}
