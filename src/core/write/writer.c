/* Takes one core through its stages: look, prepare, perhaps precopy, hold and copy, release,
 * finish.
 */
#include "core/write/writer.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/pool.h"
#include "core/write/copy.h"
#include "core/write/head.h"
#include "core/write/mappings.h"
#include "core/write/mini.h"
#include "core/write/moment.h"
#include "core/write/notes.h"
#include "core/write/output.h"
#include "core/write/plan.h"
#include "core/write/precopy.h"
#include "core/write/rounds.h"
#include "core/write/shared.h"
#include "core/write/size_text.h"
#include "core/write/step.h"
#include "core/write/target.h"
#include "core/write/threads.h"
#include "core/write/tracer.h"

/* A thread that was abandoned gets this long to wake, so that the job can be cleaned up. */
#define SETTLE_TIME (200 * MILLISECOND)

enum { EXEC_ATTEMPTS = 3 };

void core_result_deinit(struct core_result *result)
{
    for (size_t i = 0; i < result->warning_count; i++)
        free(result->warnings[i]);
    free(result->warnings);
    free(result->exactness);
    free(result->program);
    free(result->sysroot);
    *result = (struct core_result){0};
}

static void guess_threads(struct core_job *job)
{
    const struct process *process = job->process;
    for (size_t i = 0; i < process->thread_count; i++) {
        const struct thread *thread = &process->threads[i];
        if (thread_has(thread, GIVES_STACK))
            *PUSH(job->threads, job->thread_count) =
                (struct core_thread){.is_main = thread->tid == process->pid,
                                     .sp = thread->capture.registers.value[process->arch->sp]};
    }
}

static void open_output(struct core_job *job)
{
    output_open(job);
}

static void survey(struct core_job *job)
{
    remote_reopen(&job->remote, job->process);
    if (!target_find_reader(job))
        return;
    remote_probe(&job->remote);
    job->pagemap.fd = proc_open(proc_path(job->remote.folder, job->remote.tid, "pagemap"));
    notes_prepare(job);
    if (mappings_read(job))
        shared_find_files(job);
}

/* The trial plan also faults in the pages and the code that the real plan will need. */
static void plan_and_reserve(struct core_job *job)
{
    guess_threads(job);
    const bool planned = plan_make(job);
    if (planned && job->request.precopy && job->request.mode != CORE_MINI && !stage_fits(job))
        precopy_begin(job);
    if (planned && !job->precopy)
        stage_prepare(job);
    if (planned)
        output_reserve(job);
    threads_clear(job);
}

/* Two threads run this, since getting perf ready is mostly waiting. */
static void prepare(struct core_job *job)
{
    (job->preparers++ ? plan_and_reserve : tracer_prepare)(job);
}

static void finish(struct core_job *job)
{
    if ((job->staged || job->precopy) && !head_lay_out(job))
        return;
    if ((job->staged || job->seekable) && !head_write(job))
        return;
    if (stage_write(job) && (!job->precopy || precopy_erase_leftovers(job)))
        output_finish(job);
}

/* Returns NULL if there is nothing to add to the fact that `some_ran`. */
static char *judge_precopy(const struct core_job *job, bool some_ran)
{
    const struct precopy *precopy = job->precopy;
    if (precopy_heap_is_older(precopy) && precopy->clear_refs >= 0)
        return text_format(
            "is not proven exact: written pages were tracked and copied again, but %s",
            precopy->why_unproven);
    if (precopy_heap_is_older(precopy))
        return text_format(
            "is not exact: its heap may be up to %.0f ms older than its stacks, because %s",
            (double)(precopy->hold_time - precopy->start_time) / MILLISECOND + 0.5,
            precopy->why_untracked);
    if (some_ran || !job->request.precopy)
        return NULL;
    if (!precopy)
        return text_copy("is exact: it was small enough to be copied during the pause");
    if (precopy->clear_refs < 0 || precopy->why_unproven)
        return text_copy("is exact: no thread ran during the copy");
    return text_format("is exact: written pages were tracked and copied again, in %u round%s",
                       precopy->rounds + 1, precopy->rounds ? "s" : "");
}

static void describe_moment(const struct core_job *job, struct core_result *result)
{
    const struct core_thread *recorded;
    for (size_t i = 0; (recorded = job_recorded(job, i)); i++)
        result->ran_count += recorded->standing == STANDING_RAN;
    if (!result->ran_count)
        result->ran_count = job->has_unlisted_threads;
    result->exactness = judge_precopy(job, result->ran_count);
}

static bool has_own_root(const struct remote *remote)
{
    AUTO_FREE char *theirs = proc_read_link(proc_path(remote->folder, remote->tid, "ns/mnt"));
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
    result->program = proc_read_link(proc_path(remote->folder, remote->tid, "exe"));
    if (result->program && (result->sysroot || path_strip_deleted(result->program)))
        text_replace(&result->program, text_format("/proc/%" PRId32 "/exe", remote->tid));
    if (job->unreadable)
        job_warn(job, text_format("%s of its memory could not be read, and is saved as zeros",
                                  size_in_words(job->unreadable).text));
    if (job->unknown_size && job->request.mode != CORE_MINI)
        job_warn(job, text_format("%s of shared memory that no process was seen to use is saved as "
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
    job->remote = (struct remote){.folder = -1, .mem = -1};
    job->pagemap.fd = job->spool = job->sink = -1;
    job->pagemap.page = job->page;
    return job;
}

static void job_destroy(struct core_job *job)
{
    /* The stuck thread may wake at any time, so even its descriptors must stay as they are. */
    const bool is_stuck = job->abandoned && !pool_await_abandoned(deadline_after(SETTLE_TIME));
    output_close(job, is_stuck);
    if (is_stuck)
        return;
    copy_free(job);
    precopy_free(job->precopy);
    remote_deinit(&job->remote);
    close_at_scope_end(&job->pagemap.fd);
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
    if (!target_look(job) || !step_run(job, open_output, 1, CORE_ENDLESS_PATIENCE) ||
        !step_run(job, survey, 1, CORE_PATIENCE))
        return false;
    shared_ask_others(job);
    if (!step_run(job, prepare, 2, CORE_PATIENCE) || (job->precopy && !rounds_run(job)) ||
        !moment_copy(job))
        return false;
    threads_complete(job);
    return step_run(job, finish, 1, CORE_ENDLESS_PATIENCE);
}

bool core_write(const struct core_request *request, struct core_result *result, struct error *error)
{
    *result = (struct core_result){0};
    for (int attempt = 1;; attempt++) {
        struct core_job *job = job_create(request);
        const bool saved = run(job);
        step_end_progress(job);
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
