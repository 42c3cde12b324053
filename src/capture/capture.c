#include "capture/capture.h"

#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/own_filter.h"
#include "capture/choice.h"
#include "capture/code_views.h"
#include "capture/process.h"
#include "capture/threads.h"

enum { CHUNK = 64, MAX_EXEC_RETRIES = 4 };

void capture_init(struct capture *capture, struct snapshot *snapshot,
                  const struct capture_options *options)
{
    *capture = (struct capture){.snapshot = snapshot, .options = *options, .unused_event = -1};
    module_finder_init(&capture->finder, snapshot);
}

void capture_deinit(struct capture *capture)
{
    module_finder_deinit(&capture->finder);
    for (size_t i = 0; i < capture->source_count; i++) {
        live_process_deinit(capture->sources[i]);
        free(capture->sources[i]);
    }
    free(capture->sources);
    table_deinit(&capture->source_by_pid);
    if (capture->unused_event >= 0)
        close(capture->unused_event);
}

static void close_process(struct memory_reader *reader)
{
    struct remote *remote = CONTAINER_OF(reader, struct remote, reader);
    remote_deinit(remote);
    free(remote);
}

static struct memory_reader *open_process(struct process *process)
{
    struct remote *remote = ALLOCATE(struct remote, 1);
    if (remote_reopen(remote, process) && remote_runs_same_program(remote))
        return &remote->reader;
    close_process(&remote->reader);
    return NULL;
}

static void attach_source(struct capture *capture, struct process *process)
{
    size_t index = table_find(&capture->source_by_pid, (uint32_t)process->pid);
    if (index == NOT_FOUND) {
        index = capture->source_count;
        table_add(&capture->source_by_pid, (uint32_t)process->pid, index);
        *PUSH(capture->sources, capture->source_count) = ALLOCATE(struct live_process, 1);
    }
    struct live_process *live = capture->sources[index];
    live->source = (struct source){.budget = INT64_MAX,
                                   .open = open_process,
                                   .close = close_process,
                                   .offers = choice_offers,
                                   .recapture = choice_recapture};
    live->options = &capture->options;
    /* What was stuck in the last sample may answer again. */
    live->replaced = false;
    live->memory_stuck = false;
    live->proc_stuck = false;
    process->space.source = &live->source;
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

static void open_unused_event(struct pool_job *job, size_t index)
{
    (void)index;
    if (own_filter_allows(RISK_PERF))
        CONTAINER_OF(job, struct capture, preparation)->unused_event = perf_event_open_unused();
}

void capture_prepare_samples(struct capture *capture, struct deadline deadline)
{
    capture->preparation.run = open_unused_event;
    if (choice_may_use_perf(&capture->options))
        pool_run(&capture->preparation, 1, deadline);
}

static bool shows_threads(const struct process *process)
{
    return process_has_stacks(process) || process->status == PROCESS_KERNEL;
}

static void capture_threads(struct remote *remote, struct thread *threads, size_t count)
{
    threads_look(remote, threads, count);
    choice_first_pass(remote, threads, count);
}

/* This also captures the threads of a small process, and of a large one that has called exec. Other
 * large processes are left for run_chunk(), so that all CPUs share their threads. */
static void run_process(struct visits *visits, const struct visit *visit)
{
    struct capture *capture = CONTAINER_OF(visits, struct capture, visits);
    struct process *process = visit->process;
    struct live_process *live = live_process(process);
    const bool again = live->replaced;
    for (int attempt = 0; attempt == 0 || (live->replaced && attempt < MAX_EXEC_RETRIES);
         attempt++) {
        AUTO_REMOTE struct remote remote;
        process_capture(process, &capture->finder, &remote);
        if (capture->found_modules && capture->snapshot->process_count == 1)
            capture->found_modules(capture, process);
        if (!shows_threads(process) || (process->thread_count > CHUNK && !again))
            return;
        capture_threads(&remote, process->threads, process->thread_count);
        choice_whole_process(&remote);
        struct proc_stat stat;
        /* An exec after the mappings were read would pair the new stacks with the old files. */
        if (process_has_stacks(process) && !live->memory_stuck && !live->loading &&
            proc_read_stat(remote.folder, live->source.tid, &stat) && !stat.is_exiting)
            live->replaced |= stat.start_stack != process->space.first_frame ||
                              stat.start_code != live->start_code;
    }
}

static void run_chunk(struct visits *visits, const struct visit *visit)
{
    (void)visits;
    AUTO_REMOTE struct remote remote;
    /* The threads of a process that has gone are looked at too, and found to have exited. */
    if (remote_reopen(&remote, visit->process) || !live_process(visit->process)->proc_stuck)
        capture_threads(&remote, visit->process->threads + visit->first, visit->count);
}

static void run_group(struct visits *visits, const struct visit *visit)
{
    (void)visits;
    AUTO_REMOTE struct remote remote;
    if (remote_reopen(&remote, visit->process))
        choice_whole_process(&remote);
}

static bool is_large(const struct process *process)
{
    return shows_threads(process) && process->thread_count > CHUNK;
}

bool capture_processes(struct capture *capture, struct deadline deadline)
{
    struct visits *visits = &capture->visits;
    struct process *processes = capture->snapshot->processes;
    const size_t count = capture->snapshot->process_count;
    module_finder_forget(&capture->finder);
    for (size_t i = 0; i < count; i++) {
        attach_source(capture, &processes[i]);
        visits_add(visits, &processes[i], WHOLE_PROCESS);
    }
    if (!visits_run(visits, run_process, deadline))
        return false;

    for (size_t i = 0; i < count; i++)
        if (is_large(&processes[i]) && !live_thread(&processes[i], processes[i].threads)->looked_at)
            visits_add(visits, &processes[i], CHUNK);
    const bool any_large = visits->count > 0;
    if (any_large && capture->expect_many_threads)
        capture->expect_many_threads(capture);
    if (!visits_run(visits, run_chunk, deadline))
        return false;

    for (size_t i = 0; any_large && capture->options.stop == STOP_ALL && i < count; i++)
        if (is_large(&processes[i]))
            visits_add(visits, &processes[i], WHOLE_PROCESS);
    if (!visits_run(visits, run_group, deadline))
        return false;

    for (size_t i = 0; i < count; i++)
        if (is_large(&processes[i]) && live_process(&processes[i])->replaced)
            visits_add(visits, &processes[i], WHOLE_PROCESS);
    if (!visits_run(visits, run_process, deadline))
        return false;
    for (size_t i = 0; i < count; i++)
        code_views_show_best(&processes[i]);
    return true;
}

/* Returns how many threads still live. */
static size_t drop_vanished_threads(struct process *process)
{
    size_t kept = 0, alive = 0;
    for (size_t i = 0; i < process->thread_count; i++) {
        struct thread *thread = &process->threads[i];
        const bool exited = thread->capture.obstacle == OBSTACLE_EXITED;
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
    if (proc_shortage())
        return proc_shortage();
    if (live_process(process)->proc_stuck)
        return "its /proc files do not answer";
    if (live_process(process)->memory_stuck)
        return "its memory does not answer: its mmap lock is held, or a page cannot be brought in";
    if (live_process(process)->replaced)
        return "it kept replacing its program during the dump";
    for (size_t i = 0; i < process->thread_count; i++) {
        const struct thread *thread = &process->threads[i];
        if (!live_thread(process, thread)->looked_at)
            return "the deadline came before all of its threads were read";
        if (thread->stack.end == END_MEMORY_BUDGET)
            return "some stacks were cut, since ustack's cgroup has too little memory to spare";
        if (thread->capture.obstacle == OBSTACLE_NO_ACCESS && !thread->capture.spared &&
            live_process(process)->cannot_peek && !thread->hidden)
            return "its syscall files are closed to us, so sleeping threads that a stop might harm "
                   "have no stack; "
                   "add CAP_DAC_READ_SEARCH, or use --stop each";
    }
    if (process->thread_count == 0)
        return "the deadline came before it was read";
    if (process->arch || live_process(process)->loading)
        return NULL;
    return "its program is for an ABI that ustack does not support";
}

void capture_finish(struct capture *capture)
{
    for (size_t i = 0; i < capture->snapshot->process_count; i++) {
        struct process *process = &capture->snapshot->processes[i];
        const bool had_threads = process->thread_count > 0;
        const size_t alive = drop_vanished_threads(process);
        if (!process_has_stacks(process))
            continue;
        if (had_threads && alive == 0 && !proc_shortage()) {
            process_clear_threads(process);
            process->status = PROCESS_EXITED;
            text_replace(&process->problem, text_copy("it exited during the dump"));
            continue;
        }
        const char *problem = find_problem(process);
        if (problem)
            process_mark_partial(process, problem);
        choice_learn(process);
        /* After an exec the mappings may be another program's, and would give false names. */
        if (live_process(process)->replaced)
            process_clear_mappings(process);
    }
}
