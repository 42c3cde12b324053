#include "capture/capture.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "base/pool.h"
#include "capture/peek.h"
#include "capture/process.h"
#include "capture/stop.h"
#include "capture/threads.h"

enum { CHUNK = 64, MAX_EXEC_RETRIES = 4 };

struct chunk {
    struct process *process;
    size_t first, count;
};

struct capture_job {
    struct pool_job job;
    struct capture *capture;
    struct chunk *chunks;
    size_t chunk_count;
    size_t more;
    const struct memory_wants *wants;
};

void capture_init(struct capture *capture, struct snapshot *snapshot,
                  const struct capture_options *options)
{
    *capture = (struct capture){.snapshot = snapshot, .options = *options};
    module_finder_init(&capture->finder, snapshot);
}

void capture_deinit(struct capture *capture)
{
    module_finder_deinit(&capture->finder);
}

void capture_host(struct snapshot *snapshot, bool is_survey)
{
    struct utsname system;
    uname(&system);
    struct host *host = PUSH(snapshot->hosts, snapshot->host_count);
    host->name = text_copy(system.nodename);
    host->kernel = text_format("%s %s %s", system.sysname, system.release, system.machine);
    host->time = clock_wall();
    host->is_survey = is_survey;
    char load[128];
    if (!proc_read((struct proc_path){AT_FDCWD, "/proc/loadavg"}, load, sizeof load))
        return;
    size_t length = 0;
    for (int spaces = 0; load[length] && (spaces += load[length] == ' ') < 3;)
        length++;
    host->load = text_copy_part(load, length);
}

static bool shows_threads(const struct process *process)
{
    return process_has_stacks(process) || process->status == PROCESS_KERNEL;
}

static void hold_whole_process(const struct capture *capture, struct remote *remote)
{
    const struct capture_options *options = &capture->options;
    if (options->stop == STOP_ALL && !options->leave_stops_to_caller &&
        process_has_stacks(remote->process) && remote->process->arch)
        stop_together(remote, &(struct group_hold){.killable = true, .action = stop_copy_group});
}

/* A small process is finished on the spot. So is a large one that has to be done again. */
static void run_process(struct pool_job *job, size_t index)
{
    struct capture_job *work = CONTAINER_OF(job, struct capture_job, job);
    struct process *process = work->chunks[index].process;
    const bool again = process->live.replaced;
    for (int attempt = 0; attempt == 0 || (process->live.replaced && attempt < MAX_EXEC_RETRIES);
         attempt++) {
        AUTO_REMOTE struct remote remote;
        process_capture(process, &work->capture->finder, &remote);
        if (!shows_threads(process) || (process->thread_count > CHUNK && !again))
            return;
        threads_capture(&remote, process->threads, process->thread_count, &work->capture->options);
        hold_whole_process(work->capture, &remote);
        struct proc_stat stat;
        /* An exec after the mappings were read would pair the new stacks with the old files. */
        if (process_has_stacks(process) && !process->live.memory_stuck &&
            proc_read_stat(remote.task, process->live.reader_tid, &stat) && !stat.is_exiting)
            process->live.replaced |= stat.start_stack != process->live.start_stack ||
                                      !stat.start_stack || (!process->arch && attempt == 0);
    }
}

static void run_chunk(struct pool_job *job, size_t index)
{
    struct capture_job *work = CONTAINER_OF(job, struct capture_job, job);
    const struct chunk *chunk = &work->chunks[index];
    AUTO_REMOTE struct remote remote;
    if (remote_reopen(&remote, chunk->process))
        threads_capture(&remote, chunk->process->threads + chunk->first, chunk->count,
                        &work->capture->options);
}

static void run_group(struct pool_job *job, size_t index)
{
    struct capture_job *work = CONTAINER_OF(job, struct capture_job, job);
    AUTO_REMOTE struct remote remote;
    if (remote_reopen(&remote, work->chunks[index].process))
        hold_whole_process(work->capture, &remote);
}

static void add_chunk(struct capture_job *work, struct process *process, size_t first)
{
    *PUSH(work->chunks, work->chunk_count) =
        (struct chunk){process, first, min_size(CHUNK, process->thread_count - first)};
}

static bool run_chunks(struct capture_job *work, void (*run)(struct pool_job *, size_t),
                       struct deadline deadline)
{
    work->job.run = run;
    const bool whole = pool_run(&work->job, work->chunk_count, deadline);
    free(work->chunks);
    work->chunks = NULL;
    work->chunk_count = 0;
    return whole;
}

static bool is_large(const struct process *process)
{
    return shows_threads(process) && process->thread_count > CHUNK;
}

bool capture_processes(struct capture *capture, struct deadline deadline)
{
    struct capture_job work = {.capture = capture};
    struct process *processes = capture->snapshot->processes;
    const size_t count = capture->snapshot->process_count;
    module_finder_forget(&capture->finder);
    for (size_t i = 0; i < count; i++)
        add_chunk(&work, &processes[i], 0);
    if (!run_chunks(&work, run_process, deadline))
        return false;

    for (size_t i = 0; i < count; i++)
        for (size_t first = 0; is_large(&processes[i]) && first < processes[i].thread_count;
             first += CHUNK)
            if (!processes[i].threads[first].live.looked_at)
                add_chunk(&work, &processes[i], first);
    const bool any_large = work.chunk_count > 0;
    if (!run_chunks(&work, run_chunk, deadline))
        return false;

    for (size_t i = 0; any_large && capture->options.stop == STOP_ALL && i < count; i++)
        if (is_large(&processes[i]))
            add_chunk(&work, &processes[i], 0);
    if (!run_chunks(&work, run_group, deadline))
        return false;

    for (size_t i = 0; i < count; i++)
        if (is_large(&processes[i]) && processes[i].live.replaced)
            add_chunk(&work, &processes[i], 0);
    return run_chunks(&work, run_process, deadline);
}

bool capture_may_stop(const struct capture *capture, const struct thread *thread)
{
    const enum stop_mode mode = capture->options.stop;
    return mode != STOP_NEVER && thread_can_be_stopped(thread) &&
           (mode != STOP_AUTO || thread->state == 'T' || !wait_is_fragile(&thread->wait));
}

static bool needs_extension(const struct thread *thread)
{
    return thread->source == SOURCE_PEEK && thread->stack.end == END_MEMORY_MISSING &&
           !thread->live.needs_stop;
}

static void extend(struct capture *capture, struct remote *remote, struct thread *thread,
                   size_t more)
{
    enum { ATTEMPTS = 8 };
    const uint64_t address = thread->stack.end_address;
    const size_t before = memory_size(&thread->memory);
    if (peek_extend(remote, thread, address, more)) {
        thread->live.needs_unwinding = memory_size(&thread->memory) > before;
        return;
    }
    /* It has run. A thread that naps in a loop is likely to be found at the same depth again. */
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (peek_thread(remote, thread) != PEEK_CONFIRMED)
            continue;
        thread->live.needs_unwinding = true;
        const uint64_t sp = thread->registers.value[remote->process->arch->sp];
        if ((address <= sp || address - sp > more || peek_extend(remote, thread, sp, more)) &&
            peek_extend(remote, thread, address, more))
            return;
    }
    thread->live.needs_stop = capture_may_stop(capture, thread);
}

static void run_more(struct pool_job *job, size_t index)
{
    struct capture_job *work = CONTAINER_OF(job, struct capture_job, job);
    const struct chunk *chunk = &work->chunks[index];
    struct thread *threads = chunk->process->threads + chunk->first;
    AUTO_REMOTE struct remote remote;
    struct proc_stat stat;
    const bool unchanged = remote_reopen(&remote, chunk->process) &&
                           proc_read_stat(remote.task, remote.tid, &stat) &&
                           stat.start_stack == chunk->process->live.start_stack;
    for (size_t i = 0; i < chunk->count; i++) {
        struct thread *thread = &threads[i];
        if (unchanged && needs_extension(thread))
            extend(work->capture, &remote, thread, work->more);
        /* Whether or not the stop works, the walk must be taken up again. */
        thread->live.needs_unwinding |= thread->live.needs_stop;
        if (!unchanged) {
            thread->live.needs_stop = false;
            thread->live.stop_failed = true;
        }
    }
    stop_each(&remote, threads, chunk->count, work->capture->options.stop == STOP_AUTO);
}

bool capture_more(struct capture *capture, size_t more, struct deadline deadline)
{
    struct capture_job work = {.capture = capture, .more = more};
    for (size_t i = 0; i < capture->snapshot->process_count; i++) {
        struct process *process = &capture->snapshot->processes[i];
        for (size_t t = 0; t < process->thread_count; t++) {
            if (process->threads[t].live.needs_stop || needs_extension(&process->threads[t])) {
                add_chunk(&work, process, t);
                t += CHUNK - 1;
            }
        }
    }
    return run_chunks(&work, run_more, deadline);
}

/* Here a chunk is a run of wants. */
static void run_fetch(struct pool_job *job, size_t index)
{
    const struct capture_job *work = CONTAINER_OF(job, struct capture_job, job);
    const struct chunk *chunk = &work->chunks[index];
    AUTO_REMOTE struct remote remote;
    if (!remote_reopen(&remote, chunk->process))
        return;
    for (size_t i = chunk->first; i < chunk->first + chunk->count; i++) {
        const struct memory_want *want = &work->wants->items[i];
        struct memory *memory = &chunk->process->threads[want->thread.thread].memory;
        if (memory->count < LIMIT_SEGMENTS &&
            memory_size(memory) + MEMORY_WANT_SIZE <= LIMIT_STACK_BYTES)
            remote_copy(&remote, want->address, MEMORY_WANT_SIZE, memory);
    }
}

void capture_fetch(struct capture *capture, const struct memory_wants *wants,
                   struct deadline deadline)
{
    struct capture_job work = {.capture = capture, .wants = wants};
    for (size_t i = 0; i < wants->count; i++) {
        struct process *process = &capture->snapshot->processes[wants->items[i].thread.process];
        if (i == 0 || work.chunks[work.chunk_count - 1].process != process)
            *PUSH(work.chunks, work.chunk_count) = (struct chunk){process, i, 0};
        work.chunks[work.chunk_count - 1].count++;
    }
    run_chunks(&work, run_fetch, deadline);
}

/* Returns how many threads still live. */
static size_t drop_vanished_threads(struct process *process)
{
    size_t kept = 0, alive = 0;
    for (size_t i = 0; i < process->thread_count; i++) {
        struct thread *thread = &process->threads[i];
        const bool exited = thread->stack.end == END_EXITED;
        if (!shows_threads(process) || (exited && thread->state != 'D' &&
                                        (thread->tid != process->pid || thread->state != 'Z'))) {
            thread_deinit(thread);
            continue;
        }
        alive += !exited || thread->state == 'D';
        process->threads[kept++] = *thread;
    }
    process->thread_count = kept;
    return alive;
}

static const char *find_problem(const struct process *process)
{
    if (process->live.proc_stuck)
        return "its /proc files do not answer";
    if (process->live.memory_stuck)
        return "its memory does not answer: its mmap lock is held, or a page cannot be brought in";
    if (process->live.replaced)
        return "it kept replacing its program during the dump";
    for (size_t i = 0; i < process->thread_count; i++) {
        const struct thread *thread = &process->threads[i];
        if (!thread->live.looked_at)
            return "the deadline came before all of its threads were read";
        if (thread->stack.end == END_NO_ACCESS && process->live.cannot_peek && !thread->hidden)
            return "its syscall files are closed to us, so sleeping threads that a stop might harm "
                   "have no stack; "
                   "add CAP_DAC_READ_SEARCH, or use --stop each";
    }
    if (process->thread_count == 0)
        return "the deadline came before it was read";
    return process->arch ? NULL : "its program is for an ABI that ustack does not support";
}

void capture_finish(struct capture *capture)
{
    for (size_t i = 0; i < capture->snapshot->process_count; i++) {
        struct process *process = &capture->snapshot->processes[i];
        const bool had_threads = process->thread_count > 0;
        const size_t alive = drop_vanished_threads(process);
        if (!process_has_stacks(process))
            continue;
        if (had_threads && alive == 0) {
            process_clear_threads(process);
            process->status = PROCESS_EXITED;
            text_replace(&process->problem, text_copy("it exited during the dump"));
            continue;
        }
        const char *problem = find_problem(process);
        if (problem)
            process_mark_partial(process, problem);
        /* Its mappings may be another program's, and would give false names. */
        if (process->live.replaced)
            process_clear_mappings(process);
    }
}
