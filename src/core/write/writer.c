/* Takes one core through its steps: look, prepare, perhaps precopy, hold and copy, release, finish.
 */
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/io.h"
#include "base/pool.h"
#include "core/write/mappings.h"
#include "core/write/mini.h"
#include "core/write/notes.h"
#include "core/write/precopy.h"
#include "core/write/shared.h"
#include "core/write/threads.h"

/* A thread that was abandoned gets this long to wake, so that the job can be cleaned up. */
#define SETTLE_TIME (200 * MILLISECOND)

/* While some thread may yet be held, the copy breaks off this often to look at it, but spends no
 * more than a share of its time on that. */
#define WATCH_PERIOD (4 * MILLISECOND)
enum { COPY_TIME_FOR_WATCH_TIME = 10 };

enum { EXEC_ATTEMPTS = 3, COPY_ATTEMPTS = 3 };

/* A further round of a precopy costs a hold, so it must spare the last hold much copying. */
enum { MOST_EARLY_ROUNDS = 3, WORTH_A_ROUND = 8 << 20 };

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

static void survey(struct core_job *job)
{
    remote_reopen(&job->remote, job->process);
    if (!find_reader(job))
        return;
    remote_probe(&job->remote);
    job->pagemap.fd = proc_open(proc_path(job->remote.task, job->remote.tid, "pagemap"));
    notes_prepare(job);
    if (mappings_read(job))
        shared_find_files(job);
}

/* The trial plan also faults in the pages and the code that the real plan will need. */
static void plan_and_reserve(struct core_job *job)
{
    guess_threads(job);
    const bool planned = core_plan(job);
    if (planned && job->request.precopy && job->request.mode != CORE_MINI && !core_fits_stage(job))
        precopy_begin(job);
    if (planned && !job->precopy)
        core_stage_prepare(job);
    if (planned)
        core_output_reserve(job);
    threads_clear(job);
}

/* Two threads run this, since getting perf ready is mostly waiting. */
static void prepare(struct core_job *job)
{
    (job->preparers++ ? plan_and_reserve : holding_prepare)(job);
}

static void begin_precopy(struct core_job *job)
{
    job->precopy->start_time = clock_now();
    idleness_begin(job);
    tracking_open(job);
}

static void plan_again(struct core_job *job)
{
    if (find_reader(job) && mappings_read(job) && core_plan(job) && job->precopy->clear_refs >= 0)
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
    if (!mappings_refresh(job) || !core_plan(job))
        return;
    if (job->precopy)
        precopy_expire(job);
    core_copy_prepare(job);
}

static void finish(struct core_job *job)
{
    if ((job->staged || job->precopy) && !core_head_place(job))
        return;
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

/* Returns false if the job has failed. Otherwise the copy is done, or was given up since the
 * threads that ran are held by now, so that a new one can be of one moment. */
static bool copy_and_watch(struct holding *holding, bool may_give_up)
{
    struct core_job *job = holding->job;
    int64_t turn = WATCH_PERIOD;
    while (core_copy(job, holding_is_open(holding) ? deadline_after(turn) : NO_DEADLINE) &&
           !core_copy_is_done(job)) {
        const int64_t start = clock_now();
        holding_watch(holding);
        if (may_give_up && core_copy_is_cheap_to_repeat(job) && threads_have_settled(holding))
            break;
        turn = (int64_t)max_u64(WATCH_PERIOD,
                                (uint64_t)(clock_now() - start) * COPY_TIME_FOR_WATCH_TIME);
    }
    return !job->failed;
}

static bool fail_without_threads(struct core_job *job)
{
    threads_complete(job);
    return core_fail(job, "none of its threads could be stopped or peeked: %s",
                     job->warning_count ? job->warnings[0] : "they have exited");
}

static bool copy_moment(struct holding *holding, bool may_give_up)
{
    struct core_job *job = holding->job;
    job->time = clock_wall();
    const struct hold *held = threads_record(holding);
    if (held)
        job->remote.tid = held->tid;
    if ((!held && !find_reader(job)) || !check_unchanged(job, holding->remote, held))
        return false;
    if (job->thread_count == 0)
        return fail_without_threads(job);
    return core_watch(job, plan_copy, 1, CORE_PATIENCE) && copy_and_watch(holding, may_give_up) &&
           (held || find_reader(job)) && check_unchanged(job, holding->remote, held);
}

static bool while_held(struct holding *holding)
{
    struct core_job *job = holding->job;
    if (job->precopy) {
        job->precopy->target_runs = false;
        job->precopy->hold_time = clock_now();
        idleness_judge(job->precopy, holding);
    }
    for (int attempt = 1;; attempt++) {
        if (!copy_moment(holding, attempt < COPY_ATTEMPTS))
            return false;
        const bool may_do_better = threads_check(holding) == SOME_RAN_AND_REST &&
                                   attempt < COPY_ATTEMPTS && core_copy_is_cheap_to_repeat(job);
        if (core_copy_is_done(job) && !may_do_better)
            return true;
        if (!core_watch(job, core_copy_discard, 1, CORE_PATIENCE))
            return false;
        holding_settle(holding);
    }
}

/* Returns a number that changes if a thread that is not held runs, or 0 if one is running. */
static uint64_t sum_sleep_numbers(struct holding *holding)
{
    uint64_t sum = 1;
    for (size_t i = 0; i < holding->count; i++) {
        const struct thread *thread = &holding->remote->process->threads[i];
        const enum hold_state state = holding->threads[i].hold.state;
        if (state == HOLD_STOPPED || state == HOLD_GONE || thread->state == 'Z')
            continue;
        const uint64_t number = proc_sleep_number(holding->remote->task, thread->tid);
        if (!number)
            return 0;
        sum += number;
    }
    return sum;
}

/* A page that was written between reading the bits and clearing them would be missed. So they are
 * cleared only if no thread is running, and if one has woken meanwhile, everything is copied anew.
 */
static bool while_held_briefly(struct holding *holding)
{
    struct core_job *job = holding->job;
    const uint64_t before = sum_sleep_numbers(holding);
    if (!before)
        return true;
    job->precopy->rounds++;
    if (!find_reader(job) || !core_watch(job, restart_tracking, 1, CORE_PATIENCE))
        return false;
    if (sum_sleep_numbers(holding) != before)
        page_set_put(&job->precopy->current, (struct range){0, job->precopy->size}, false);
    return true;
}

static bool copy_while_running(struct core_job *job)
{
    return core_watch(job, begin_pass, 1, CORE_PATIENCE) && core_copy(job, NO_DEADLINE) &&
           core_watch(job, plan_again, 1, CORE_PATIENCE);
}

/* Rounds go on while the process writes much, but clearly less than was copied meanwhile. */
static bool copy_written_pages(struct core_job *job)
{
    uint64_t copied = job->expected;
    for (unsigned round = 0; round < MOST_EARLY_ROUNDS && job->precopy->rounds == round; round++) {
        const uint64_t written = job->precopy->written_size;
        if (written < WORTH_A_ROUND || written > copied / 4 * 3)
            break;
        copied = written;
        if (!look_again(job) || !holding_run(job, while_held_briefly) || !copy_while_running(job))
            return false;
    }
    return true;
}

/* Without tracking, the second pass takes the mappings that were made during the first. */
static bool precopy(struct core_job *job)
{
    return core_watch(job, begin_precopy, 1, CORE_PATIENCE) && copy_while_running(job) &&
           (job->precopy->clear_refs >= 0 ? copy_written_pages(job) : copy_while_running(job)) &&
           core_watch(job, core_stage_prepare, 1, CORE_PATIENCE) && look_again(job);
}

static void describe_moment(const struct core_job *job, struct core_result *result)
{
    const struct precopy *state = job->precopy;
    for (size_t i = 0; i < job->thread_count; i++)
        result->ran_count += job->threads[i].standing == STANDING_RAN;
    for (size_t i = 0; i < job->absent_count; i++)
        result->ran_count += job->absent_threads[i].standing == STANDING_RAN;
    if (!result->ran_count)
        result->ran_count = job->has_unlisted_threads;
    if (!state) {
        result->moment = job->request.precopy ? MOMENT_TOO_SMALL : MOMENT_ALL_HELD;
        return;
    }
    const bool tracked = state->clear_refs >= 0;
    result->moment = tracked && !state->why_unproven ? MOMENT_TRACKED
                     : state->none_ran               ? MOMENT_NONE_RAN
                     : tracked                       ? MOMENT_UNPROVEN
                                                     : MOMENT_HEAP_OLDER;
    result->rounds = state->rounds + 1;
    result->heap_age = state->hold_time - state->start_time;
    result->why_inexact = tracked ? state->why_unproven : state->why_untracked;
}

static bool has_own_root(const struct remote *remote)
{
    AUTO_FREE char *theirs = proc_read_link(proc_path(remote->task, remote->tid, "ns/mnt"));
    AUTO_FREE char *ours = proc_read_link((struct proc_path){AT_FDCWD, "/proc/self/ns/mnt"});
    return theirs && ours && strcmp(theirs, ours) != 0;
}

static void describe(struct core_job *job, struct core_result *result)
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
        core_warn(job, text_format("%s of its memory could not be read, and is saved as zeros",
                                   size_in_words(job->unreadable).text));
    if (job->unknown_size && job->request.mode != CORE_MINI)
        core_warn(job,
                  text_format("%s of shared memory that no process was seen to use is saved as "
                              "zeros, since reading it could make the kernel allocate it; "
                              "CAP_SYS_ADMIN tells which of it holds data",
                              size_in_words(job->unknown_size).text));
    result->pause_us = job->pause_us;
    SWAP(result->warnings, job->warnings);
    SWAP(result->warning_count, job->warning_count);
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
                 &(struct capture_options){
                     .stop = STOP_ALL, .peek_first = true, .our_command = request->our_command});
    job->remote = (struct remote){.task = -1, .mem = -1};
    job->pagemap.fd = job->spool = job->sink = -1;
    job->pagemap.page = job->page;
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
    if (job->failed && job->sink >= 0 && !job->is_stream && job->file.folder < 0 &&
        ftruncate(job->file.fd, 0) != 0)
        complain("a partial core remains in %s", job->file.path);
    new_file_deinit(&job->file);
    core_copy_free(job);
    precopy_free(job->precopy);
    remote_deinit(&job->remote);
    close_at_scope_end(&job->pagemap.fd);
    close_at_scope_end(&job->spool);
    free(job->spool_name);
    shared_free(job->shared);
    mini_survey_free(job->mini_survey);
    threads_clear(job);
    maps_deinit(&job->maps);
    buffer_deinit(&job->auxv);
    for (size_t i = 0; i < job->warning_count; i++)
        free(job->warnings[i]);
    free(job->warnings);
    free(job->pieces);
    snapshot_deinit(&job->snapshot);
    capture_deinit(&job->capture);
    free(job);
}

static bool run(struct core_job *job)
{
    capture_host(&job->snapshot, false);
    /* Opening a FIFO waits for its reader, and closing a file may wait for a server. */
    if (!look(job) || !core_watch(job, open_output, 1, CORE_ENDLESS_PATIENCE) ||
        !core_watch(job, survey, 1, CORE_PATIENCE))
        return false;
    shared_ask_others(job);
    if (!core_watch(job, prepare, 2, CORE_PATIENCE) || (job->precopy && !precopy(job)) ||
        !holding_run(job, while_held))
        return false;
    threads_complete(job);
    return core_watch(job, finish, 1, CORE_ENDLESS_PATIENCE);
}

bool core_write(const struct core_request *request, struct core_result *result, struct error *error)
{
    *result = (struct core_result){0};
    for (int attempt = 1;; attempt++) {
        struct core_job *job = job_create(request);
        const bool saved = run(job);
        if (job->progress_shown)
            progress_show("");
        result->held_until_exit = job->held_until_exit;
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
