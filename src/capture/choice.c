#include "capture/choice.h"

#include "capture/code_views.h"
#include "capture/fragile.h"
#include "capture/moment.h"
#include "capture/perf.h"
#include "capture/stop.h"
#include "capture/stop_rules.h"
#include "capture/watch.h"

/* Without perf, a running thread is watched before it is stopped, so the profile of one that works
 * in short bursts would show only its naps. So once earlier samples have shown that those are safe
 * to stop in, it is stopped at once in every sample. */
static bool works_between_safe_naps(const struct process *process, const struct thread *thread)
{
    const struct past_samples *past = &live_thread(process, thread)->past;
    return live_process(process)->options->stop == STOP_AUTO &&
           live_process(process)->perf_refused && past->napped_safely &&
           !past->napped_in_fragile_call && !wait_is_fragile(&thread->wait) &&
           thread->cpu_ns > past->cpu_ns + COST_OF_A_STOP_NS;
}

/* A stop takes effect where a thread next leaves the kernel, and a peek finds only its naps.
 * Neither matters to a thread that only computes. */
static bool was_missed_running(const struct process *process, const struct thread *thread)
{
    const struct live_thread *live = live_thread(process, thread);
    const enum stop_mode mode = live_process(process)->options->stop;
    const bool has_perf =
        !live_process(process)->perf_refused && (mode == STOP_AUTO || mode == STOP_NEVER);
    if (!live->was_running || thread->capture.obstacle == OBSTACLE_EXITED)
        return false;
    if (has_perf && !thread->capture.spared)
        return live->perf_was_blind && live->often_in_kernel;
    return !thread->capture.stopped_us || live->often_in_kernel || live->past.napped_safely ||
           live->past.napped_in_fragile_call;
}

/* An interrupt, or a pause of the virtual CPU, is charged to whichever thread has the CPU. A
 * sleeper that has had it only for our stop has not worked, however much it was charged. */
static uint64_t overcharge_for_last_stop(const struct live_thread *live,
                                         const struct thread *thread)
{
    const struct past_samples *past = &live->past;
    const uint64_t fair = past->cpu_ns + COST_OF_A_STOP_NS;
    const bool only_served_us = past->run_count_at_stop && !live->was_running &&
                                live->run_count <= past->run_count_at_stop + RUNS_FOR_A_STOP;
    return only_served_us && thread->cpu_ns > fair ? thread->cpu_ns - fair : 0;
}

void choice_learn(const struct process *process)
{
    for (size_t i = 0; i < process->thread_count; i++) {
        struct thread *thread = &process->threads[i];
        struct live_thread *live = live_thread(process, thread);
        thread->capture.missed_running =
            live_process(process)->options->sampling &&
            (live->kept_us_waiting || was_missed_running(process, thread));
        const bool fragile =
            live->seen_writing || thread->capture.call_disturbed || wait_is_fragile(&thread->wait);
        live->past.overcharged_ns += overcharge_for_last_stop(live, thread);
        thread->capture.overcharged_ns = min_u64(live->past.overcharged_ns, thread->cpu_ns);
        live->past.cpu_ns = max_u64(live->past.cpu_ns, thread->cpu_ns);
        live->past.run_count_at_stop =
            thread->capture.stopped_us && thread->wait.in_call ? live->run_count : 0;
        live->past.napped_safely |= thread->wait.in_call && !fragile;
        live->past.napped_in_fragile_call |= fragile;
    }
}

bool choice_may_use_perf(const struct capture_options *options)
{
    return options->stop == STOP_AUTO || options->stop == STOP_NEVER;
}

static bool perf_suits(const struct process *process, const struct thread *thread)
{
    return choice_may_use_perf(live_process(process)->options) && process->arch &&
           thread_kept_running(thread) && !live_thread(process, thread)->perf_tried &&
           !live_process(process)->memory_stuck;
}

/* A thread that was asleep at the first look counts as asleep in a profile, even if it woke while
 * it was read. */
static bool perf_suits_first(const struct process *process, const struct thread *thread)
{
    return perf_suits(process, thread) && thread->capture.obstacle == OBSTACLE_RUNNING;
}

static bool perf_suits_after_watch(const struct process *process, const struct thread *thread)
{
    return perf_suits(process, thread) && !live_process(process)->perf_refused;
}

static bool peek_suits(const struct process *process, const struct thread *thread)
{
    if (thread_has(thread, GIVES_STACK))
        return thread_has(thread, GIVES_UNBROKEN_SLEEP);
    return thread_kept_running(thread) && !live_thread(process, thread)->stop_failed &&
           !thread->capture.spared && !works_between_safe_naps(process, thread);
}

static bool stop_suits(const struct process *process, const struct thread *thread)
{
    const enum stop_mode mode = live_process(process)->options->stop;
    if (mode == STOP_NEVER || !stop_is_possible(process, thread))
        return false;
    if (mode != STOP_AUTO || thread->state == 'T')
        return true;
    if (thread->capture.spared)
        return false;
    if (thread->capture.obstacle == OBSTACLE_NO_ACCESS && thread->state == 'S')
        return live_thread(process, thread)->sleeps_safely;
    return !wait_is_fragile(&thread->wait);
}

/* The watch may have shown that a sandboxed thread only computes. */
static void stop_busy_sandboxed(struct remote *remote, struct thread **threads, size_t count)
{
    size_t stopped = 0;
    for (size_t i = 0; i < count; i++) {
        struct thread *thread = threads[i];
        if (thread->capture.spared != SPARED_SANDBOXED || !thread_kept_running(thread))
            continue;
        thread->capture.spared = SPARED_NOT;
        if (!spare_if_sandboxed(remote, thread))
            threads[stopped++] = thread;
    }
    if (stopped)
        stop_threads(remote, threads, stopped);
}

/* A thread that perf has sampled comes here only because its stack is deeper than the sample. */
static void stop_where_harmless(struct remote *remote, struct thread **threads, size_t count)
{
    const struct capture_options *options = live_process(remote->process)->options;
    AUTO_FREE struct thread **to_watch = ALLOCATE(struct thread *, count);
    const struct deadline proof_by = deadline_after(PROOF_TIME);
    size_t stopped = 0, watched = 0;
    for (size_t i = 0; i < count; i++) {
        struct thread *thread = threads[i];
        const bool sampled =
            thread->capture.method == CAPTURE_PERF ||
            (live_thread(remote->process, thread)->was_trapped && !thread->wait.in_call);
        if (options->stop == STOP_AUTO && !spare_if_sandboxed(remote, thread) && sampled)
            thread->capture.spared = deadline_passed(proof_by)                  ? SPARED_STARVED
                                     : perf_sees_only_user_code(remote, thread) ? SPARED_NOT
                                                                                : SPARED_IN_CALLS;
        if (!thread->capture.spared)
            threads[stopped++] = thread;
        else if (thread_kept_running(thread) ? !options->sample_due : sampled && !options->sampling)
            to_watch[watched++] = thread;
    }
    if (stopped)
        stop_threads(remote, threads, stopped);
    if (watched)
        watch_threads(remote, to_watch, watched);
    stop_busy_sandboxed(remote, to_watch, watched);
}

/* The methods that capture one thread at a time, the lightest first. */
static const struct {
    enum capture_method method;
    /* Tells whether the method can work on this thread, and whether the options allow it. */
    bool (*suits)(const struct process *process, const struct thread *thread);
    /* Captures as many of the threads as it can, with thread_set_captured(). */
    void (*capture)(struct remote *remote, struct thread **threads, size_t count);
} methods[] = {
    {CAPTURE_PERF, perf_suits_first, perf_threads},
    {CAPTURE_PEEK, peek_suits, watch_threads},
    {CAPTURE_PERF, perf_suits_after_watch, perf_threads},
    {CAPTURE_STOP, stop_suits, stop_where_harmless},
};

/* Returns the capture_gives bits that a thread still lacks, or 0. */
typedef unsigned lack_function(const struct process *process, const struct thread *thread);

static void try_methods(struct remote *remote, struct thread **threads, size_t count,
                        lack_function *lacks)
{
    AUTO_FREE struct thread **chosen = ALLOCATE(struct thread *, count);
    for (size_t m = 0; m < COUNT_OF(methods); m++) {
        size_t chosen_count = 0;
        for (size_t i = 0; i < count; i++)
            if ((lacks(remote->process, threads[i]) & capture_method_gives(methods[m].method)) &&
                methods[m].suits(remote->process, threads[i]))
                chosen[chosen_count++] = threads[i];
        if (chosen_count)
            methods[m].capture(remote, chosen, chosen_count);
    }
}

static unsigned lacks_at_first(const struct process *process, const struct thread *thread)
{
    const struct capture_options *options = live_process(process)->options;
    const bool sampled_at_work =
        options->sampling && options->stop == STOP_AUTO && live_process(process)->perf_refused &&
        (live_thread(process, thread)->was_running || works_between_safe_naps(process, thread));
    const bool wants_registers =
        options->stop == STOP_EACH || options->all_registers || sampled_at_work;
    const unsigned wanted = (options->stop == STOP_EACH ? 0U : GIVES_STACK) |
                            (wants_registers ? GIVES_ALL_REGISTERS : 0U);
    return wanted & ~capture_method_gives(thread->capture.method);
}

static unsigned lacks_unbroken_sleep(const struct process *process, const struct thread *thread)
{
    (void)process;
    return thread_has(thread, GIVES_STACK) ? 0 : GIVES_UNBROKEN_SLEEP;
}

/* A profile would come back for the heap of these threads anyway. */
static void copy_planned_heaps(struct remote *remote, struct thread **threads, size_t count)
{
    size_t planned = 0;
    for (size_t i = 0; i < count; i++) {
        struct thread *thread = threads[i];
        if (thread->capture.method != CAPTURE_PERF ||
            !live_thread(remote->process, thread)->past.heap_plan ||
            !moment_is_offered(remote->process, thread))
            continue;
        thread->request.gives = GIVES_HEAP_COPY;
        threads[planned++] = thread;
    }
    if (planned)
        moment_capture(remote, threads, planned);
}

void choice_first_pass(struct remote *remote, struct thread *threads, size_t count)
{
    const struct capture_options *options = live_process(remote->process)->options;
    if (options->stop == STOP_ALL || !process_has_stacks(remote->process))
        return;
    AUTO_FREE struct thread **all = ALLOCATE(struct thread *, count);
    for (size_t i = 0; i < count; i++)
        all[i] = &threads[i];
    try_methods(remote, all, count, options->peek_first ? lacks_unbroken_sleep : lacks_at_first);
    copy_planned_heaps(remote, all, count);
    code_views_tie(remote, all, count, !options->sampling);
}

void choice_whole_process(struct remote *remote)
{
    const struct process *process = remote->process;
    const struct capture_options *options = live_process(process)->options;
    if (options->stop == STOP_ALL && !options->peek_first && process_has_stacks(process) &&
        process->arch)
        stop_together(
            &(struct holding){.remote = remote, .killable = true, .action = stop_copy_group});
}

unsigned choice_offers(const struct process *process, const struct thread *thread)
{
    unsigned offered = moment_is_offered(process, thread) ? GIVES_HEAP_COPY : 0U;
    for (size_t m = 0; m < COUNT_OF(methods); m++)
        if (methods[m].suits(process, thread))
            offered |= capture_method_gives(methods[m].method);
    return offered;
}

static unsigned lacks_for_walk(const struct process *process, const struct thread *thread)
{
    (void)process;
    return thread->request.gives;
}

void choice_recapture(struct process *process, struct thread **threads, size_t count)
{
    AUTO_REMOTE struct remote remote;
    if (remote_reopen(&remote, process) && remote_runs_same_program(&remote)) {
        if (threads[0]->request.gives == GIVES_HEAP_COPY)
            moment_capture(&remote, threads, count);
        else
            try_methods(&remote, threads, count, lacks_for_walk);
        code_views_tie(&remote, threads, count, false);
        return;
    }
    for (size_t i = 0; i < count; i++)
        live_thread(process, threads[i])->stop_failed = true;
}
