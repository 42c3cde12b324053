#include "capture/moment.h"

#include "base/pool.h"
#include "capture/fragile.h"
#include "capture/peek.h"
#include "capture/perf.h"
#include "capture/sandbox.h"
#include "capture/stop.h"
#include "capture/stop_rules.h"
#include "capture/trap.h"
#include "capture/watch.h"
#include "target/call.h"

/* A thread is awaited until it has used this much CPU without a nap, or for this long in all. */
#define NAPLESS_CPU (2 * MILLISECOND)
#define LONGEST_WAIT (20 * MILLISECOND)
#define HANDLER_TIME (5 * MILLISECOND)
#define PEEK_PAUSE (40 * MICROSECOND)
/* Proving that stops are harmless takes this long at most for one batch of threads. */
#define PROOF_TIME SECOND

/* The pages of an earlier plan stay while a plan is smaller than this, as threads come back. */
enum { PAGES_WORTH_KEEPING = 40 };

static bool may_hold(const struct process *process, const struct thread *thread)
{
    return live_process(process)->options->stop != STOP_NEVER && !thread->capture.spared &&
           stop_is_possible(process, thread) && !live_thread(process, thread)->must_not_be_held;
}

bool moment_is_offered(const struct process *process, const struct thread *thread)
{
    const struct capture_options *options = live_process(process)->options;
    return thread_has(thread, GIVES_STACK) && !thread->hidden && options->stop != STOP_ALL &&
           !options->peek_first && !live_process(process)->memory_stuck &&
           (thread->wait.in_call || may_hold(process, thread));
}

static void adopt_plan(struct live_thread *live, struct thread *thread)
{
    if (!thread->heap_plan)
        return;
    SWAP(live->past.heap_plan, thread->heap_plan);
    const struct heap_plan *earlier = thread->heap_plan;
    struct heap_plan *plan = live->past.heap_plan;
    if (earlier && !plan->signal.number)
        plan->signal = earlier->signal;
    for (size_t i = 0; earlier && i < earlier->count && plan->count < PAGES_WORTH_KEEPING; i++)
        heap_plan_add(plan, earlier->pages[i]);
    free(thread->heap_plan);
    thread->heap_plan = NULL;
}

/* A new capture drops the request. */
static bool is_pending(const struct thread *thread)
{
    return thread->request.gives;
}

static void await_naps(struct remote *remote, struct thread **threads, size_t count)
{
    AUTO_FREE uint64_t *first_cpu_ns = ALLOCATE(uint64_t, count);
    const struct deadline give_up = deadline_after(LONGEST_WAIT);
    for (bool any = true; any && !deadline_passed(give_up);) {
        any = false;
        for (size_t i = 0; i < count; i++) {
            struct thread *thread = threads[i];
            if (!is_pending(thread) || !thread->wait.in_call ||
                (first_cpu_ns[i] && thread->cpu_ns - first_cpu_ns[i] > (uint64_t)NAPLESS_CPU))
                continue;
            const enum peek_result result = peek_thread(remote, thread);
            first_cpu_ns[i] = first_cpu_ns[i] ? first_cpu_ns[i] : thread->cpu_ns;
            any |= result == PEEK_RUNNING || result == PEEK_MOVED;
        }
        if (any) {
            pool_expect_long_wait();
            clock_sleep(PEEK_PAUSE);
        }
    }
}

/* A traced thread is sent even the signals that it ignores, such as SIGCHLD, and they break fragile
 * calls: its own, or while it is held another thread's. */
static bool child_could_do_harm(const struct remote *remote, const struct thread *thread)
{
    const struct process *process = remote->process;
    const struct live_thread *live = live_thread(process, thread);
    bool is_exposed =
        live->often_in_kernel || live->seen_writing || live->past.napped_in_fragile_call;
    for (size_t i = 0; i < process->thread_count; i++)
        is_exposed |= wait_is_fragile(&process->threads[i].wait);
    return is_exposed && holding_has_children(remote, thread->tid);
}

/* A trap springs only in user code, so a profile would lose the time that is spent in calls. That
 * matters only if there is much of it. */
static bool would_skew_profile(struct remote *remote, const struct thread *thread)
{
    return live_process(remote->process)->options->sampling &&
           live_thread(remote->process, thread)->often_in_kernel &&
           thread->capture.method == CAPTURE_PERF &&
           call_ends_at(&remote->reader, remote->process->arch, thread->capture.registers.pc);
}

/* Lists the threads that are still pending and may be held. */
static size_t list_holdable(struct remote *remote, struct thread **threads, size_t count,
                            struct thread **chosen)
{
    const struct process *process = remote->process;
    const bool is_careful = live_process(process)->options->stop == STOP_AUTO;
    size_t listed = 0;
    for (size_t i = 0; i < count; i++) {
        struct thread *thread = threads[i];
        if (!is_pending(thread) || !may_hold(process, thread))
            continue;
        struct live_thread *live = live_thread(process, thread);
        live->must_not_be_held =
            is_careful &&
            (sandbox_could_kill(remote, thread->tid) || child_could_do_harm(remote, thread) ||
             would_skew_profile(remote, thread) ||
             (live_process(process)->perf_refused && live->seen_writing));
        if (!live->must_not_be_held)
            chosen[listed++] = thread;
    }
    return listed;
}

/* `spared` says why a thread lacks a part of its stack, and these threads lack none. */
static void forget_refusals(const struct process *process, struct thread **threads, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct live_thread *live = live_thread(process, threads[i]);
        live->must_not_be_held |= threads[i]->capture.spared != SPARED_NOT;
        live->stop_failed = false;
        threads[i]->capture.spared = SPARED_NOT;
    }
}

/* A runtime blocks its tolerated signal while it handles one, which is soon over. */
static bool comes_to_have_signal(const struct remote *remote, const struct thread *thread)
{
    const struct heap_plan *plan = live_thread(remote->process, thread)->past.heap_plan;
    const struct deadline give_up = deadline_after(plan && plan->signal.number ? HANDLER_TIME : 0);
    while (!trap_has_signal(remote, thread->tid)) {
        if (deadline_passed(give_up))
            return false;
        pool_expect_long_wait();
        clock_sleep(PEEK_PAUSE);
    }
    return true;
}

/* Some programs catch every signal that a trap could use, and tolerate none. Their threads are
 * stopped by the rule for a stack that is deeper than a sample, or else watched for a nap. Returns
 * how many threads are left in the list, all of which can be trapped. */
static size_t capture_untrappable(struct remote *remote, struct thread **threads, size_t count)
{
    const struct deadline proof_by = deadline_after(PROOF_TIME);
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        struct thread *thread = threads[i];
        struct live_thread *live = live_thread(remote->process, thread);
        if (thread->wait.in_call || comes_to_have_signal(remote, thread)) {
            threads[left++] = thread;
            continue;
        }
        live->must_not_be_held =
            deadline_passed(proof_by) || !perf_sees_only_user_code(remote, thread);
        if (!live->must_not_be_held)
            stop_threads(remote, &thread, 1);
        else if (!live_process(remote->process)->options->sampling && !deadline_passed(proof_by))
            watch_threads(remote, &thread, 1);
        forget_refusals(remote->process, &thread, 1);
    }
    return left;
}

void moment_capture(struct remote *remote, struct thread **threads, size_t count)
{
    const struct live_process *live = live_process(remote->process);
    const bool is_careful = live->options->stop == STOP_AUTO;
    for (size_t i = 0; i < count; i++)
        adopt_plan(live_thread(remote->process, threads[i]), threads[i]);
    await_naps(remote, threads, count);

    AUTO_FREE struct thread **held = ALLOCATE(struct thread *, count);
    size_t held_count = list_holdable(remote, threads, count, held);
    if (is_careful && !live->perf_refused)
        held_count = capture_untrappable(remote, held, held_count);
    if (held_count && is_careful && !live->perf_refused) {
        stop_by_traps(remote, held, held_count);
        forget_refusals(remote->process, held, held_count);
    }
    if (held_count && (!is_careful || live->perf_refused)) {
        if (is_careful && !live->options->sampling)
            watch_threads(remote, held, held_count);
        held_count = list_holdable(remote, threads, count, held);
        if (held_count)
            stop_threads(remote, held, held_count);
        forget_refusals(remote->process, held, held_count);
    }
    /* A thread that fell asleep has escaped its trap. */
    for (size_t i = 0; i < count; i++) {
        if (is_pending(threads[i]) && may_hold(remote->process, threads[i]))
            peek_thread(remote, threads[i]);
        threads[i]->request = (struct capture_request){0};
    }
}
