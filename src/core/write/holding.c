#include "core/write/holding.h"

#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "base/own_filter.h"
#include "base/pool.h"
#include "capture/disturbance.h"
#include "capture/fragile.h"
#include "capture/process.h"
#include "capture/stop_rules.h"
#include "capture/waits.h"
#include "capture/watch.h"
#include "core/write/trap.h"

/* A stop normally wakes us at once. A pause is measured no finer than this. */
#define POLL_PERIOD (100 * MICROSECOND)
/* How long the others wait for a thread whose sleep our interrupt does not end, for one that was
 * known to be in such a sleep, and for one that only lacks a CPU. */
#define STRAGGLER_TIME (15 * MILLISECOND)
#define DEEP_SLEEPER_TIME (5 * MILLISECOND)
#define STARVED_TIME (500 * MILLISECOND)
/* They wait for a trap while its thread naps for no longer, and works for no longer, than this. */
#define TRAP_NAP MILLISECOND
#define TRAP_CPU_TIME (3 * MILLISECOND)

enum { MOST_RELISTS = 16, TICKS_FOR_A_VERDICT = 3, SYSTEM_TICKS_FOR_A_USER_TICK = 20 };

enum activity { SLEEPS_SAFELY, SLEEPS_DEEPLY, SLEEPS_ON, SLEEPS_ANEW, RUNS };
enum move { MOVE_NONE, MOVE_TRAP, MOVE_INTERRUPT };

void holding_prepare(struct core_job *job)
{
    if (!job->request.stops_all && own_filter_allows(RISK_PERF))
        job->capture.unused_event = perf_event_open_unused();
}

static bool has_perf(const struct core_job *job)
{
    return job->capture.unused_event >= 0;
}

/* A write of up to PIPE_BUF bytes is all or nothing. The counts leave out send() and its kin. */
static bool writes_in_bulk(const struct remote *remote, int32_t tid)
{
    char text[256];
    const char *bytes = proc_read(proc_path(remote->task, tid, "io"), text, sizeof text)
                            ? strstr(text, "wchar:")
                            : NULL;
    const char *calls = bytes ? strstr(bytes, "syscw:") : NULL;
    return calls && strtoull(bytes + strlen("wchar:"), NULL, 10) / PIPE_BUF >
                        strtoull(calls + strlen("syscw:"), NULL, 10);
}

/* Watching takes time, so it is done before anything is paused. It shows which running threads
 * stream fragile calls, and leaves a peek of those that may never be held. */
static void study_running_threads(const struct holding *holding)
{
    const struct process *process = holding->remote->process;
    AUTO_FREE struct thread **watched = ALLOCATE(struct thread *, process->thread_count);
    size_t count = 0;
    for (size_t i = 0; i < process->thread_count; i++) {
        struct thread *thread = &process->threads[i];
        if (!thread_kept_running(thread) ||
            (!spare_if_sandboxed(holding->remote, thread) && has_perf(holding->job)))
            continue;
        /* A writer is watched longest, since a peek may be all that it ever gives. */
        live_thread(process, thread)->seen_writing |= writes_in_bulk(holding->remote, thread->tid);
        watched[count++] = thread;
    }
    if (count)
        watch_threads(holding->remote, watched, count);
}

/* This serves where the syscall file is closed to us, or missing as under gVisor. */
static enum activity guess_activity(const struct remote *remote, int32_t tid)
{
    struct proc_stat stat;
    if (live_process(remote->process)->lacks_syscall_files ||
        !proc_read_stat(remote->task, tid, &stat))
        return SLEEPS_SAFELY;
    if (stat.state != 'S')
        return stat.state == 'R' ? RUNS : SLEEPS_DEEPLY;
    return wchan_is_safe(remote->task, tid) ? SLEEPS_SAFELY : SLEEPS_ON;
}

/* An interrupt does not end a sleep in state D. It only awaits the thread's return from the kernel,
 * unless the call goes on to look for signals. */
static enum activity judge_sleep(struct remote *remote, int32_t tid, struct thread_hold *own,
                                 const struct syscall_line *line)
{
    remote->tid = tid;
    struct wait wait = wait_from_line(remote, line);
    const bool is_fragile = wait_is_fragile(&wait);
    const bool may_be_short = is_fragile && call_may_return_short(remote, &wait);
    wait_clear(&wait);
    own->streams |= may_be_short;
    struct proc_stat stat;
    if (!is_fragile || !proc_read_stat(remote->task, tid, &stat) || strchr("Tt", stat.state))
        return SLEEPS_SAFELY;
    return stat.state == 'D' && !may_be_short ? SLEEPS_DEEPLY : SLEEPS_ANEW;
}

static enum activity find_activity(struct remote *remote, int32_t tid, struct thread_hold *own)
{
    struct syscall_line line;
    if (!proc_read_syscall(remote->task, tid, &line))
        return guess_activity(remote, tid);
    if (line.running)
        return RUNS;
    /* The call's number alone clears most sleepers, and the others are paused meanwhile. */
    const struct wait bare = {.in_call = line.number >= 0,
                              .call = syscall_by_number(remote->process->arch, line.number)};
    if (!wait_is_fragile(&bare))
        return SLEEPS_SAFELY;
    const uint64_t number = proc_sleep_number(remote->task, tid);
    if (number && number == own->sleep_number)
        return SLEEPS_ON;
    const enum activity activity = judge_sleep(remote, tid, own, &line);
    own->sleep_number = activity == SLEEPS_ANEW ? number : 0;
    return activity;
}

/* Tells whether the thread has lately neither slept nor worked in the kernel. */
static bool only_computes(const struct remote *remote, int32_t tid, struct kernel_visit *visit)
{
    struct proc_stat stat;
    struct proc_status status;
    if (!proc_read_stat(remote->task, tid, &stat) || !proc_read_status(remote->task, tid, &status))
        return false;
    if (status.voluntary_switches + 1 != visit->sleeps || stat.system_ticks != visit->system_ticks)
        *visit = (struct kernel_visit){status.voluntary_switches + 1, stat.user_ticks,
                                       stat.system_ticks};
    return stat.user_ticks - visit->user_ticks >= TICKS_FOR_A_VERDICT;
}

static enum move choose_move(struct holding *holding, int32_t tid, struct thread_hold *own)
{
    const enum activity activity = find_activity(holding->remote, tid, own);
    own->patience = activity == SLEEPS_DEEPLY ? DEEP_SLEEPER_TIME : STRAGGLER_TIME;
    if (activity == SLEEPS_SAFELY || activity == SLEEPS_DEEPLY)
        return MOVE_INTERRUPT;
    if (activity == SLEEPS_ON)
        return MOVE_NONE;
    if (own->trap < 0 && !own->lacks_trap)
        return MOVE_TRAP;
    if (activity != RUNS)
        return MOVE_NONE;
    own->streams = own->streams || (own->lacks_trap && writes_in_bulk(holding->remote, tid));
    /* A trap never springs for a thread that has blocked its signal since. */
    return (own->lacks_trap && !own->streams) || only_computes(holding->remote, tid, &own->visit)
               ? MOVE_INTERRUPT
               : MOVE_NONE;
}

static bool seize(struct remote *remote, struct thread *thread, struct thread_hold *own)
{
    if (own->hold.state != HOLD_NONE)
        return true;
    if (hold_seize(&own->hold, remote->process->pid, thread->tid)) {
        own->hold.since = clock_now();
        return true;
    }
    own->is_barred = true;
    struct proc_status status;
    struct proc_stat stat;
    if (errno == ESRCH || !proc_read_status(remote->task, thread->tid, &status))
        return false;
    thread->tracer = status.tracer;
    if (!status.tracer && proc_read_stat(remote->task, thread->tid, &stat) && !stat.is_exiting)
        thread->capture.spared = SPARED_PTRACE_REFUSED;
    return false;
}

static void remove_trap(struct thread_hold *own)
{
    close_at_scope_end(&own->trap);
    own->trap = -1;
}

static bool is_open(const struct thread_hold *own)
{
    return !own->is_barred && (own->hold.state == HOLD_NONE || own->hold.state == HOLD_SEIZED);
}

static void advance(struct holding *holding, size_t index)
{
    struct thread *thread = &holding->remote->process->threads[index];
    struct thread_hold *own = &holding->threads[index];
    hold_poll(&own->hold);
    /* Each turn looks at the thread afresh, so that it is interrupted right after a look. */
    while (is_open(own) && !own->is_interrupted) {
        const enum move move = holding->job->request.stops_all
                                   ? MOVE_INTERRUPT
                                   : choose_move(holding, thread->tid, own);
        if (move == MOVE_NONE)
            return;
        if (move == MOVE_TRAP) {
            own->trap = has_perf(holding->job) ? trap_open(holding->remote, thread->tid) : -1;
            own->lacks_trap = own->trap < 0;
            if (!own->lacks_trap && seize(holding->remote, thread, own))
                trap_set(own->trap);
        } else if (own->hold.state == HOLD_NONE) {
            seize(holding->remote, thread, own);
        } else {
            hold_interrupt(&own->hold);
            own->is_interrupted = true;
        }
    }
    remove_trap(own);
}

/* A thread that spends nearly all its time in the kernel is in long calls, such as getrandom. */
static bool lives_in_kernel(const struct proc_stat *stat)
{
    return stat->system_ticks >= TICKS_FOR_A_VERDICT &&
           stat->system_ticks > stat->user_ticks * SYSTEM_TICKS_FOR_A_USER_TICK;
}

static bool is_barred(const struct holding *holding, struct thread *thread,
                      const struct proc_stat *stat)
{
    const struct process *process = holding->remote->process;
    thread->capture.spared = SPARED_NOT;
    if (thread->tracer || thread->frozen || thread->capture.obstacle == OBSTACLE_KERNEL_ONLY ||
        stat->is_kernel_helper || !strchr("RSDT", stat->state) ||
        stat->start_stack != process->space.first_frame || live_process(process)->memory_stuck)
        return true;
    return !holding->job->request.stops_all && stat->state != 'T' &&
           spare_if_sandboxed(holding->remote, thread);
}

/* Does all that is slow about a thread, and pauses nothing. */
static void enlist(struct holding *holding, struct thread *thread, struct thread_hold *own)
{
    struct remote *remote = holding->remote;
    const struct live_thread *live = live_thread(remote->process, thread);
    struct proc_stat stat = {0};
    *own = (struct thread_hold){.trap = -1, .patience = STRAGGLER_TIME};
    own->is_barred =
        !proc_read_stat(remote->task, thread->tid, &stat) || is_barred(holding, thread, &stat);
    const bool is_fragile = wait_is_fragile(&thread->wait);
    remote->tid = thread->tid;
    own->streams = (is_fragile && call_may_return_short(remote, &thread->wait)) ||
                   (live->seen_writing && !thread->wait.in_call) || lives_in_kernel(&stat);
    if (is_fragile && stat.state == 'S' && thread_has(thread, GIVES_UNBROKEN_SLEEP))
        own->sleep_number = live->run_count;
    if (!own->is_barred &&
        (holding->job->request.stops_all || (thread->wait.in_call && !is_fragile)))
        seize(remote, thread, own);
}

static bool is_worth_waiting_for(const struct remote *remote, const struct thread_hold *own,
                                 int64_t waited)
{
    if (!is_open(own) || (!own->is_interrupted && own->trap < 0))
        return false;
    if (waited < (own->is_interrupted ? own->patience : TRAP_NAP))
        return true;
    struct proc_stat stat;
    return waited < STARVED_TIME && proc_read_stat(remote->task, own->hold.tid, &stat) &&
           strchr("Rt", stat.state) &&
           (own->is_interrupted || trap_cpu_time(own->trap) < TRAP_CPU_TIME);
}

static void await_stops(struct holding *holding)
{
    const int64_t since = clock_now();
    for (bool waiting = true; waiting;) {
        const int64_t waited = clock_now() - since;
        waiting = false;
        for (size_t i = 0; i < holding->count; i++) {
            const struct thread_hold *own = &holding->threads[i];
            if (own->hold.state == HOLD_SEIZED && (own->is_interrupted || own->trap >= 0))
                advance(holding, i);
            waiting = waiting || is_worth_waiting_for(holding->remote, own, waited);
        }
        if (waiting)
            hold_await_any(POLL_PERIOD);
    }
}

void holding_watch(struct holding *holding)
{
    for (size_t i = 0; i < holding->count; i++)
        advance(holding, i);
}

void holding_settle(struct holding *holding)
{
    struct process *process = holding->remote->process;
    int round = 0;
    do {
        holding->threads =
            reallocate(holding->threads, process->thread_count, sizeof *holding->threads);
        for (; holding->count < process->thread_count; holding->count++)
            enlist(holding, &process->threads[holding->count], &holding->threads[holding->count]);
        holding_watch(holding);
        await_stops(holding);
    } while (round++ < MOST_RELISTS && process_add_new_threads(holding->remote, false));
}

bool holding_is_open(const struct holding *holding)
{
    for (size_t i = 0; i < holding->count; i++)
        if (is_open(&holding->threads[i]))
            return true;
    return false;
}

static bool was_disturbed(struct remote *remote, const struct thread *thread,
                          const struct hold *hold)
{
    const struct arch *arch = remote->process->arch;
    uint8_t bytes[MAX_REGSET_SIZE];
    const struct span regset = {bytes, hold_read_regset(hold, NT_PRSTATUS, bytes, sizeof bytes)};
    if (regset.size != arch->regset_size)
        return false;
    struct registers registers;
    registers_from_block(&registers, arch, &arch->regset, regset);
    return call_was_disturbed(remote, thread, regset, &registers);
}

static void release(struct holding *holding)
{
    struct thread *threads = holding->remote->process->threads;
    uint32_t longest = 0;
    for (size_t i = 0; i < holding->count; i++) {
        struct thread_hold *own = &holding->threads[i];
        remove_trap(own);
        if (hold_poll(&own->hold) == HOLD_STOPPED && !own->is_examined)
            threads[i].capture.call_disturbed |=
                was_disturbed(holding->remote, &threads[i], &own->hold);
        longest = (uint32_t)max_u64(longest, hold_release(&own->hold));
    }
    holding->job->pause_us += longest;
    for (size_t i = 0; i < holding->count; i++)
        if (threads[i].capture.call_disturbed)
            job_warn_of_thread(holding->job, threads[i].tid,
                               "had a system call cut short by the stop");
}

struct tracer {
    struct pool_job outer, inner;
    struct holding holding;
    bool (*action)(struct holding *holding);
    bool has_begun, has_ended, succeeded;
};

static void trace(struct pool_job *pool_job, size_t unused)
{
    (void)unused;
    struct tracer *tracer = CONTAINER_OF(pool_job, struct tracer, inner);
    hold_prepare();
    holding_settle(&tracer->holding);
    tracer->succeeded = tracer->action(&tracer->holding);
    release(&tracer->holding);
}

static void start_tracer(struct pool_job *pool_job, size_t unused)
{
    (void)unused;
    struct tracer *tracer = CONTAINER_OF(pool_job, struct tracer, outer);
    struct core_job *job = tracer->holding.job;
    /* The pool runs a job again if it got stuck, but the first run may still hold threads. */
    if (tracer->has_begun)
        return;
    tracer->has_begun = true;
    AUTO_REMOTE struct remote remote;
    tracer->holding.remote = &remote;
    if (!remote_reopen(&remote, job->process)) {
        job_fail_exited(job);
    } else {
        if (!job->request.stops_all)
            study_running_threads(&tracer->holding);
        /* Only the end of the tracer's thread lets go of threads that were seized and never
         * stopped. */
        pool_run_apart(&tracer->inner, false);
    }
    tracer->has_ended = true;
}

bool holding_run(struct core_job *job, bool (*action)(struct holding *holding))
{
    struct tracer tracer = {
        .outer.run = start_tracer, .inner.run = trace, .holding.job = job, .action = action};
    pool_run(&tracer.outer, 1, job->request.deadline);
    job->held_until_exit = !tracer.has_ended && tracer.holding.count;
    for (size_t i = 0; i < tracer.holding.count; i++)
        remove_trap(&tracer.holding.threads[i]);
    free(tracer.holding.threads);
    return job_may_go_on(job) &&
           (tracer.succeeded || job_fail(job, "its /proc files or its memory do not answer"));
}
