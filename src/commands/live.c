/* A dump of live processes, with the loop in which a short stack asks for the next step. */
#include <signal.h>
#include <sys/resource.h>

#include "analysis/samples.h"
#include "base/pool.h"
#include "capture/relations.h"
#include "commands/dump.h"
#include "commands/run.h"
#include "worker/name_tasks.h"
#include "worker/stack_tasks.h"

/* Shares of the time that is left, so that each later stage gets some. */
enum { CAPTURE_PERCENT = 50, RELATIONS_PERCENT = 30, SAMPLING_PERCENT = 85 };

#define LONGEST_CATCH_UP (50 * MILLISECOND)

struct live {
    struct run run;
    struct capture capture;
    struct sample_set *samples;
    struct habits habits;
    uint64_t *start_times; /* of the named processes, from the first sample */
};

static volatile sig_atomic_t interrupted;

static void fetch_from_processes(struct run *run, const struct memory_wants *wants)
{
    capture_fetch(&CONTAINER_OF(run, struct live, run)->capture, wants, run->deadline);
}

/* A thread whose whole stack is byte for byte as in an earlier sample needs no walk and no stop. */
static void recall_unchanged_stacks(struct live *live)
{
    struct snapshot *snapshot = &live->run.snapshot;
    struct thread_ref ref = THREAD_REF_START;
    for (struct thread *thread; (thread = snapshot_next_thread(snapshot, &ref));) {
        const struct segment *copy = thread->memory.segments;
        if (thread->source != SOURCE_PEEK || thread->memory.count != 1 ||
            copy->address + copy->size != thread->stack_top)
            continue;
        thread->live.fingerprint = hash_bytes(hash_integer(thread->registers.pc, copy->address),
                                              (struct span){copy->data, copy->size});
        const struct stack *earlier =
            sample_set_recall(live->samples, &snapshot->processes[ref.process], thread);
        if (!earlier)
            continue;
        thread->stack = (struct stack){.end = earlier->end, .end_address = earlier->end_address};
        for (size_t i = 0; i < earlier->count; i++)
            *PUSH(thread->stack.frames, thread->stack.count) = earlier->frames[i];
        thread->live.needs_unwinding = false;
    }
}

/* Walks in place every thread that may be stopped, or only those whose copy turned out too small.
 */
static bool walk_in_place_where_due(struct live *live, bool everywhere, struct deadline deadline)
{
    struct thread_ref ref = THREAD_REF_START;
    bool any = false;
    for (struct thread *thread; (thread = snapshot_next_thread(&live->run.snapshot, &ref));) {
        const struct process *process = &live->run.snapshot.processes[ref.process];
        const bool known_to_be_safe =
            thread->stack.end != END_NO_ACCESS || live->capture.options.stop != STOP_AUTO;
        const bool due =
            everywhere ? known_to_be_safe
                       : thread->source == SOURCE_STOP && thread->stack.end == END_MEMORY_MISSING;
        thread->live.needs_stop = due && process->arch && !thread->live.walked_in_place &&
                                  capture_may_stop(&live->capture, thread);
        any |= thread->live.needs_stop;
    }
    return !any || walk_threads_in_place(&live->run.workers, &live->capture, deadline);
}

static bool any_needs_unwinding(const struct snapshot *snapshot)
{
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; (thread = snapshot_next_thread(snapshot, &ref));)
        if (thread->live.needs_unwinding)
            return true;
    return false;
}

static bool take_next_step(struct live *live, size_t extension, struct deadline deadline)
{
    if (!walk_in_place_where_due(live, false, deadline))
        return false;
    struct thread_ref ref = THREAD_REF_START;
    for (struct thread *thread; (thread = snapshot_next_thread(&live->run.snapshot, &ref));)
        thread->live.needs_stop = thread->source == SOURCE_PEEK &&
                                  thread->stack.end == END_REGISTER_UNKNOWN &&
                                  capture_may_stop(&live->capture, thread);
    return capture_more(&live->capture, extension, deadline);
}

static void unwind_until_whole(struct live *live, struct deadline deadline)
{
    struct run *run = &live->run;
    if (live->capture.options.leave_stops_to_caller)
        run_end_stage(run, STAGE_UNWIND, walk_in_place_where_due(live, true, deadline));
    size_t extension = FIRST_EXTENSION;
    bool whole = true;
    for (int round = 1; any_needs_unwinding(&run->snapshot); round++) {
        const bool last = round == MOST_ROUNDS || !whole;
        whole = unwind_threads(&run->workers, last ? NULL : &live->capture, deadline);
        run_end_stage(run, STAGE_UNWIND, whole);
        if (last || !whole)
            break;
        whole = take_next_step(live, extension, deadline_share(deadline, CAPTURE_PERCENT));
        run_end_stage(run, STAGE_CAPTURE, whole);
        extension = min_size((uint64_t)extension * 4, LIMIT_STACK_BYTES);
    }
}

static void take_sample(struct live *live, bool first)
{
    struct run *run = &live->run;
    const struct deadline capture_by = deadline_share(run->deadline, CAPTURE_PERCENT);
    struct id_list helpers = workers_list(&run->workers);
    struct error error;
    if (!select_processes(&run->options->selection, &helpers, &run->snapshot, capture_by, &error) &&
        first)
        run_fail(run, "%s", error.text);
    free(helpers.ids);
    /* The named ones come first, in the same order each time. Their pids may be used again. */
    struct process *processes = run->snapshot.processes;
    const size_t named = min_size(run->options->selection.pids.count, run->snapshot.process_count);
    for (size_t i = 0; !first && i < named && processes[i].named; i++)
        processes[i].start_time = live->start_times[i];
    run_end_stage(run, STAGE_CAPTURE, capture_processes(&live->capture, capture_by));
    for (size_t i = 0; first && i < named; i++)
        live->start_times[i] = processes[i].start_time ? processes[i].start_time : UINT64_MAX;
    run_refuse_other_abis(run);
    if (live->samples)
        recall_unchanged_stacks(live);
    unwind_until_whole(live, deadline_share(run->deadline, UNWIND_PERCENT));
    capture_finish(&live->capture);
    run_end_stage(
        run, STAGE_CAPTURE,
        relations_capture(&run->snapshot, deadline_share(run->deadline, RELATIONS_PERCENT)));
}

static void note_interrupt(int number)
{
    (void)number;
    interrupted = true;
}

/* Drops what has gone since the first sample. Returns whether anything is left to watch. */
static bool keep_survivors(struct snapshot *snapshot)
{
    size_t kept = 0;
    bool alive = false;
    for (size_t i = 0; i < snapshot->process_count; i++) {
        struct process *process = &snapshot->processes[i];
        alive |= process->thread_count > 0;
        if (process->named && !process->thread_count)
            process_deinit(process);
        else
            memmove(&snapshot->processes[kept++], process, sizeof *process);
    }
    snapshot->process_count = kept;
    return alive;
}

static bool may_choose_newcomers(const struct selection *selection)
{
    return selection->all || selection->name_count || selection->cgroup;
}

/* A short delay is made up for. After a long one, turns are left out rather than taken in a burst.
 */
static int64_t next_due(int64_t due, int64_t interval)
{
    const int64_t behind = clock_now() - due - interval;
    const bool skips = interval && behind > LONGEST_CATCH_UP;
    return due + interval * (1 + (skips ? behind / interval : 0));
}

static void take_samples(struct live *live)
{
    struct run *run = &live->run;
    const struct options *options = run->options;
    const struct deadline stop_by = deadline_share(run->deadline, SAMPLING_PERCENT);
    /* The first Ctrl-C ends the sampling, and a second one ends us. */
    const struct sigaction action = {.sa_handler = note_interrupt,
                                     .sa_flags = (int)SA_RESETHAND | SA_RESTART};
    struct sigaction old_interrupt, old_terminate;
    if (!options->command) {
        sigaction(SIGINT, &action, &old_interrupt);
        sigaction(SIGTERM, &action, &old_terminate);
    }
    live->samples = sample_set_new();
    int64_t due = clock_now();
    for (uint32_t taken = 0; taken < options->samples && !interrupted && !run->timed_out; taken++) {
        const int64_t time = clock_wall();
        take_sample(live, taken == 0);
        const bool alive = taken == 0 || keep_survivors(&run->snapshot);
        if (!alive && !may_choose_newcomers(&options->selection)) {
            snapshot_clear_processes(&run->snapshot);
            break;
        }
        habits_learn(&live->habits, &run->snapshot);
        /* A thread that was chosen for running may have been asleep by the time it was read. */
        if (options->capture.filter.states)
            snapshot_filter_threads(&run->snapshot, &options->capture.filter);
        sample_set_add(live->samples, &run->snapshot, time);
        if (taken + 1 == options->samples)
            break;
        due = next_due(due, options->interval);
        run_end_stage(run, STAGE_CAPTURE, due < stop_by.at);
        while (!interrupted && !run->timed_out && clock_now() < due)
            clock_sleep(due - clock_now());
        run->stage_start = clock_now();
    }
    sample_set_finish(live->samples, &run->snapshot);
    habits_deinit(&live->habits);
    if (!options->command) {
        sigaction(SIGINT, &old_interrupt, NULL);
        sigaction(SIGTERM, &old_terminate, NULL);
    }
}

/* Each thread that gets stuck keeps a few descriptors. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

int dump_live(const struct options *options, int default_fd)
{
    struct live live = {0};
    struct run *run = &live.run;
    if (!run_init(run, options, default_fd))
        return run_deinit(run);
    raise_descriptor_limit();
    run->fetch = fetch_from_processes;
    AUTO_FREE uint64_t *start_times = ALLOCATE(uint64_t, options->selection.pids.count);
    live.start_times = start_times;
    struct capture_options wanted = options->capture;
    /* One consistent moment needs one hold of all threads, and so a walk on the copies. */
    wanted.leave_stops_to_caller =
        options->unwind.unwinder == UNWINDER_LIBUNWIND_PTRACE && wanted.stop != STOP_ALL;
    wanted.habits = options->samples && wanted.stop == STOP_AUTO ? &live.habits : NULL;
    capture_init(&live.capture, &run->snapshot, &wanted);
    capture_host(&run->snapshot, selection_is_survey(&options->selection));
    if (options->samples)
        take_samples(&live);
    else
        take_sample(&live, true);
    run_end_stage(
        run, STAGE_SYMBOLS,
        resolve_jit_names(&run->workers, deadline_share(run->deadline, RELATIONS_PERCENT)));
    run_finish(run);
    capture_deinit(&live.capture);
    return run_deinit(run);
}
