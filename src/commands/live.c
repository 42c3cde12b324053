/* Dumps live processes, once or in several samples. */
#include <signal.h>
#include <sys/resource.h>

#include "analysis/analysis.h"
#include "analysis/samples.h"
#include "base/budget.h"
#include "base/pool.h"
#include "capture/deaths.h"
#include "capture/moved_code.h"
#include "capture/priority.h"
#include "commands/complete.h"
#include "commands/dump.h"
#include "commands/follow.h"
#include "commands/held_walk.h"
#include "proc/refusal.h"
#include "relations/progress.h"
#include "relations/relations.h"
#include "relations/strangers.h"
#include "worker/parent/name_jobs.h"

/* Each stage may use this share of the remaining time, so that the later stages get some too. */
enum {
    PREPARATION_PERCENT = 10,
    CAPTURE_PERCENT = 50,
    RELATIONS_PERCENT = 30,
    WATCH_PERCENT = 70,
    SAMPLING_PERCENT = 85
};

/* This many workers start early when many threads are expected. More start later if the work
 * lasts. */
enum { WORKERS_FOR_MANY_THREADS = 2 };

#define DEATH_CHECK_TIME (200 * MILLISECOND)
/* Only one sample in this period gathers what findings need. The others are hasty, and skip
 * that. */
#define THOROUGH_PERIOD (90 * MILLISECOND)
#define LONGEST_CATCH_UP (50 * MILLISECOND)

struct live {
    struct run run;
    struct capture capture;
    struct sample_set *samples;
    struct id_list followed;
    uint64_t *start_times; /* of the named processes, from the first sample */
};

static volatile sig_atomic_t interrupted;

static bool relate_waits(struct live *live)
{
    struct snapshot *snapshot = &live->run.snapshot;
    const struct deadline deadline = deadline_share(live->run.deadline, RELATIONS_PERCENT);
    if (!relations_capture(snapshot, &live->capture.options, deadline))
        return false;
    if (live->capture.options.hasty || !analysis_suspects_descriptors(snapshot))
        return true;
    /* Only a suspected deadlock is worth a look at every process on the machine. */
    const bool whole = strangers_rule_out(snapshot, deadline_share(deadline, CAPTURE_PERCENT));
    return relations_confirm(snapshot, deadline) && whole;
}

/* Findings are those of the last moment, so nothing before it is worth the wait. */
static void watch_suspects(struct run *run)
{
    struct suspects suspects = analysis_list_suspects(&run->snapshot);
    if (!progress_watch(&run->snapshot, &suspects, deadline_share(run->deadline, WATCH_PERCENT)))
        complain("warning: too little time was left to tell a stuck wait from a slow one, so a "
                 "finding may be missing; raise --timeout");
    suspects_deinit(&suspects);
}

static void take_sample(struct live *live, bool first)
{
    struct run *run = &live->run;
    const struct deadline capture_by = deadline_share(run->deadline, CAPTURE_PERCENT);
    /* Only a survey could pick our own children, so nothing else waits for them to start. */
    struct id_list helpers = selection_is_survey(&run->options->selection)
                                 ? workers_list(&run->workers)
                                 : (struct id_list){0};
    struct error error;
    if (!select_processes(&run->options->selection, &helpers, &run->snapshot, capture_by, &error) &&
        first)
        run_fail(run, "%s", error.text);
    free(helpers.ids);
    if (run->options->selection.follow && !run->options->selection.all &&
        (first || !live->capture.options.hasty)) {
        free(live->followed.ids);
        live->followed = follow_waits(run);
    }
    follow_add(&run->snapshot, &live->followed, 0);
    /* The named processes come first, in the same order each time. Their start times tell them from
     * later processes that get the same pids. */
    struct process *processes = run->snapshot.processes;
    const size_t named = min_size(run->options->selection.pids.count, run->snapshot.process_count);
    for (size_t i = 0; !first && i < named && processes[i].named; i++)
        processes[i].start_time = live->start_times[i];
    run_end_stage(run, STAGE_CAPTURE, capture_processes(&live->capture, capture_by));
    for (size_t i = 0; first && i < named; i++)
        live->start_times[i] = processes[i].start_time ? processes[i].start_time : UINT64_MAX;
    run_refuse_other_abis(run);
    if (live->samples)
        sample_set_recall(live->samples, &run->snapshot);
    if (run->options->unwind.unwinder == UNWINDER_LIBUNWIND_PTRACE)
        run_end_stage(run, STAGE_UNWIND,
                      walk_while_held(run, deadline_share(run->deadline, UNWIND_PERCENT)));
    complete_stacks(run);
    run_end_stage(
        run, STAGE_CAPTURE,
        mark_moved_code(&run->snapshot, deadline_share(run->deadline, RELATIONS_PERCENT)));
    for (size_t p = 0; run->options->unwind.no_guess && p < run->snapshot.process_count; p++)
        for (size_t t = 0; t < run->snapshot.processes[p].thread_count; t++)
            stack_drop_guesses(&run->snapshot.processes[p].threads[t].stack);
    capture_finish(&live->capture);
    run_end_stage(run, STAGE_CAPTURE, relate_waits(live));
}

static void note_interrupt(int number)
{
    (void)number;
    interrupted = true;
}

/* Drops the named processes that have gone since the first sample. Returns whether any thread is
 * left to sample. */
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
    return selection->all || selection->name_count || selection->command_count || selection->cgroup;
}

/* Returns when the next sample is due. A short delay is made up for. After a long one, samples
 * are left out rather than taken in a burst. */
static int64_t next_due(int64_t due, int64_t interval)
{
    const int64_t behind = clock_now() - due - interval;
    const bool skips = interval && behind > LONGEST_CATCH_UP;
    return due + interval * (1 + (skips ? behind / interval : 0));
}

static struct sample_needs needs_of(const struct options *options)
{
    const enum format format = options->report.format;
    return (struct sample_needs){
        .timeline = options->save || format == FORMAT_JSON || format == FORMAT_RAW,
        .task_ids = format == FORMAT_GDB && !options->report.summary,
        .stack_bytes = options->save || options->lookup.arguments,
    };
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
    live->samples = sample_set_new(needs_of(options));
    capture_prepare_samples(&live->capture, deadline_share(stop_by, PREPARATION_PERCENT));
    int64_t due = clock_now();
    struct deadline thorough_at = deadline_after(0);
    bool *hasty = &live->capture.options.hasty;
    /* The findings are those of the last sample, so that one is never hasty. */
    for (uint32_t taken = 0;
         taken < options->samples && (!interrupted || *hasty) && !run->timed_out; taken++) {
        const int64_t time = clock_wall();
        *hasty = !interrupted && taken + 1 < options->samples && !deadline_passed(thorough_at);
        thorough_at = *hasty ? thorough_at : deadline_after(THOROUGH_PERIOD);
        take_sample(live, taken == 0);
        const bool alive = taken == 0 || keep_survivors(&run->snapshot);
        if (!alive && !may_choose_newcomers(&options->selection)) {
            snapshot_clear_processes(&run->snapshot);
            break;
        }
        /* A thread that was chosen for running may have been asleep by the time it was read. */
        if (options->capture.filter.states)
            snapshot_filter_threads(&run->snapshot, &options->capture.filter);
        if (taken + 1 == options->samples || (interrupted && !*hasty))
            watch_suspects(run);
        sample_set_add(live->samples, &run->snapshot, time);
        if (taken + 1 == options->samples)
            break;
        due = next_due(due, options->interval);
        run_end_stage(run, STAGE_CAPTURE, due < stop_by.at);
        live->capture.options.sample_due = due > clock_now() ? due : clock_now();
        while (!interrupted && !run->timed_out && clock_now() < due)
            clock_sleep(due - clock_now());
        run->stage_start = clock_now();
    }
    sample_set_finish(live->samples, &run->snapshot);
    if (!options->command) {
        sigaction(SIGINT, &old_interrupt, NULL);
        sigaction(SIGTERM, &old_terminate, NULL);
    }
}

/* Each pool thread that gets stuck keeps a few descriptors open for good. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static void found_modules(struct capture *capture, const struct process *process)
{
    inflate_c_library_ahead(&CONTAINER_OF(capture, struct live, capture)->run.workers, process);
}

static void expect_many_threads(struct capture *capture)
{
    workers_start_ahead(&CONTAINER_OF(capture, struct live, capture)->run.workers,
                        WORKERS_FOR_MANY_THREADS);
}

int dump_live(const struct options *options, int default_fd)
{
    budget_init();
    (options->samples ? priority_for_profile : priority_for_dump)();
    struct live live = {0};
    struct run *run = &live.run;
    if (!run_init(run, options, default_fd))
        return run_deinit(run);
    raise_descriptor_limit();
    workers_start_ahead(&run->workers, options->selection.all ? WORKERS_FOR_MANY_THREADS : 1);
    AUTO_FREE uint64_t *start_times = ALLOCATE(uint64_t, options->selection.pids.count);
    live.start_times = start_times;
    struct capture_options wanted = options->capture;
    wanted.peek_first = options->unwind.unwinder == UNWINDER_LIBUNWIND_PTRACE;
    wanted.sampling = options->samples > 0;
    wanted.counts_children = !options->selection.all && !options->selection.tree;
    capture_init(&live.capture, &run->snapshot, &wanted);
    /* Where every thread is held, the inflater must not compete with the tracer for a CPU. */
    if (wanted.stop != STOP_EACH && wanted.stop != STOP_ALL)
        live.capture.found_modules = found_modules;
    live.capture.expect_many_threads = expect_many_threads;
    capture_host(&run->snapshot, selection_is_survey(&options->selection));
    run->snapshot.hosts->has_all_awaited = options->selection.all || options->selection.follow;
    if (selection_is_survey(&options->selection) && !options->command && refusal_is_hidepid(1))
        complain("/proc is mounted with hidepid, so other users' processes are left "
                 "out; " HIDEPID_REMEDY);
    if (options->samples) {
        take_samples(&live);
    } else {
        take_sample(&live, true);
        watch_suspects(run);
    }
    run_end_stage(run, STAGE_SYMBOLS,
                  resolve_jit_names(&run->workers, !options->no_runtimes,
                                    deadline_share(run->deadline, RELATIONS_PERCENT)));
    run_add_names(run);
    /* On a healthy machine processes come and go, and samples show that by themselves. */
    if (!options->samples)
        mark_deaths(&run->snapshot, !options->selection.all || budget_is_tight(),
                    deadline_after(DEATH_CHECK_TIME));
    run_write(run);
    capture_deinit(&live.capture);
    free(live.followed.ids);
    return run_deinit(run);
}
