#include "capture/choice.h"

#include "capture/fragile.h"
#include "capture/peek.h"
#include "capture/stop.h"
#include "capture/watch.h"

enum { LAST_PEEKS = 8 };

static bool is_running(const struct thread *thread)
{
    return thread->stack.end == END_RUNNING || thread->stack.end == END_UNCONFIRMED;
}

/* A running thread is watched before it is stopped, so one that works in short bursts would nearly
 * always be found in its next nap, and its profile would show only naps. So once earlier samples
 * have shown that its naps are safe to stop in, it is stopped at once in every sample. */
static bool works_between_safe_naps(const struct process *process, const struct thread *thread)
{
    const struct past_samples *past = &live_thread(process, thread)->past;
    return live_process(process)->options->stop == STOP_AUTO && past->napped_safely &&
           !past->napped_in_fragile_call && !wait_is_fragile(&thread->wait) &&
           thread->cpu_ns > past->cpu_ns + COST_OF_A_STOP_NS;
}

void choice_learn(const struct process *process)
{
    for (size_t i = 0; i < process->thread_count; i++) {
        const struct thread *thread = &process->threads[i];
        struct live_thread *live = live_thread(process, thread);
        const bool fragile =
            live->seen_writing || thread->call_disturbed || wait_is_fragile(&thread->wait);
        live->past.cpu_ns = max_u64(live->past.cpu_ns, thread->cpu_ns);
        live->past.napped_safely |= thread->wait.in_call && !fragile;
        live->past.napped_in_fragile_call |= fragile;
    }
}

static bool peek_suits(const struct process *process, const struct thread *thread)
{
    if (thread_has(thread, GIVES_STACK))
        return thread_has(thread, GIVES_UNBROKEN_SLEEP);
    return is_running(thread) && !live_thread(process, thread)->stop_failed &&
           !works_between_safe_naps(process, thread);
}

bool choice_can_stop(const struct process *process, const struct thread *thread)
{
    return !thread->hidden && !thread->frozen && !thread->tracer && process->arch &&
           !live_thread(process, thread)->stop_failed && thread->state &&
           strchr("RST", thread->state) && thread->stack.end != END_KERNEL_ONLY &&
           thread->stack.end != END_EXITED;
}

static bool stop_suits(const struct process *process, const struct thread *thread)
{
    const enum stop_mode mode = live_process(process)->options->stop;
    if (mode == STOP_NEVER || !choice_can_stop(process, thread))
        return false;
    if (mode != STOP_AUTO || thread->state == 'T')
        return true;
    if (thread->stack.end == END_NO_ACCESS && thread->state == 'S')
        return live_thread(process, thread)->sleeps_safely;
    return !wait_is_fragile(&thread->wait);
}

/* A sandbox's list of allowed calls may lack restart_syscall, and kill the process for it. Filters
 * that ustack has too are a container's, and those allow it. */
static bool is_sandboxed(const struct remote *remote, int32_t tid)
{
    struct proc_status theirs, ours;
    if (!proc_read_status(remote->task, tid, &theirs) || !theirs.seccomp_filters)
        return false;
    return !proc_read_own_status(&ours) || ours.seccomp_filters != theirs.seccomp_filters;
}

bool choice_still_allows_stop(struct remote *remote, struct thread *thread)
{
    if (live_process(remote->process)->options->stop != STOP_AUTO)
        return true;
    const enum peek_result result = peek_repeatedly(remote, thread, LAST_PEEKS);
    if (result != PEEK_CONFIRMED)
        return result != PEEK_DENIED || thread->state != 'S' || !is_sandboxed(remote, thread->tid);
    return !wait_is_fragile(&thread->wait) &&
           !(wait_resumes_by_restart_syscall(&thread->wait) && is_sandboxed(remote, thread->tid));
}

/* The methods that capture one thread at a time, the lightest first. */
static const struct {
    enum capture_method method;
    /* Tells whether the method can work on this thread, and whether the options allow it. */
    bool (*suits)(const struct process *process, const struct thread *thread);
    /* Captures as many of the threads as it can, with thread_set_captured(). */
    void (*capture)(struct remote *remote, struct thread **threads, size_t count);
} methods[] = {
    {CAPTURE_PEEK, peek_suits, watch_threads},
    {CAPTURE_STOP, stop_suits, stop_threads},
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
        options->sampling && options->stop == STOP_AUTO &&
        (live_thread(process, thread)->was_running || works_between_safe_naps(process, thread));
    const bool wants_registers =
        options->stop == STOP_EACH || options->all_registers || sampled_at_work;
    const unsigned wanted = (options->stop == STOP_EACH ? 0U : GIVES_STACK) |
                            (wants_registers ? GIVES_ALL_REGISTERS : 0U);
    return wanted & ~capture_method_gives(thread->method);
}

static unsigned lacks_unbroken_sleep(const struct process *process, const struct thread *thread)
{
    (void)process;
    return thread_has(thread, GIVES_STACK) ? 0 : GIVES_UNBROKEN_SLEEP;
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
}

void choice_whole_process(struct remote *remote)
{
    const struct process *process = remote->process;
    const struct capture_options *options = live_process(process)->options;
    if (options->stop == STOP_ALL && !options->peek_first && process_has_stacks(process) &&
        process->arch)
        stop_together(remote, &(struct group_hold){.killable = true, .action = stop_copy_group});
}

unsigned choice_offers(const struct process *process, const struct thread *thread)
{
    unsigned offered = 0;
    for (size_t m = 0; m < COUNT_OF(methods); m++)
        if (methods[m].suits(process, thread))
            offered |= capture_method_gives(methods[m].method);
    return offered;
}

static unsigned lacks_for_walk(const struct process *process, const struct thread *thread)
{
    (void)process;
    return stack_lacks(&thread->stack);
}

void choice_recapture(struct process *process, struct thread **threads, size_t count)
{
    AUTO_REMOTE struct remote remote;
    if (remote_reopen(&remote, process) && remote_runs_same_program(&remote)) {
        try_methods(&remote, threads, count, lacks_for_walk);
        return;
    }
    for (size_t i = 0; i < count; i++)
        live_thread(process, threads[i])->stop_failed = true;
}
