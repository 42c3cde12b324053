#include "capture/holding.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <unistd.h>

#include "capture/disturbance.h"
#include "capture/fragile.h"
#include "capture/perf.h"
#include "capture/process.h"
#include "capture/stop_rules.h"
#include "capture/trap.h"
#include "capture/waits.h"
#include "capture/watch.h"

/* How long the others wait for a thread whose sleep our interrupt does not end, for one that was
 * known to be in such a sleep, and for one that only lacks a CPU. */
#define STRAGGLER_TIME (15 * MILLISECOND)
#define DEEP_SLEEPER_TIME (5 * MILLISECOND)
#define STARVED_TIME (500 * MILLISECOND)
/* They wait for a trap while its thread naps for no longer, and works for no longer, than this. */
#define TRAP_NAP MILLISECOND
#define TRAP_CPU_TIME (3 * MILLISECOND)

enum { MOST_RELISTS = 16, TICKS_FOR_A_VERDICT = 3, SYSTEM_TICKS_FOR_A_USER_TICK = 3 };

enum activity { SLEEPS_SAFELY, SLEEPS_DEEPLY, SLEEPS_ON, SLEEPS_ANEW, RUNS };
enum move { MOVE_NONE, MOVE_TRAP, MOVE_INTERRUPT };

/* A write of up to PIPE_BUF bytes is all or nothing. The counts leave out send() and its kin. */
static bool writes_in_bulk(const struct remote *remote, int32_t tid)
{
    char text[256];
    return proc_read(proc_path(remote->folder, tid, "io"), text, sizeof text) &&
           proc_field(text, "wchar:", 10) / PIPE_BUF > proc_field(text, "syscw:", 10);
}

/* The C library blocks every signal for a moment while a thread starts or ends, so one look does
 * not tell. */
static bool never_has_trap(const struct remote *remote, int32_t tid)
{
    enum { LOOKS = 20 };
    struct proc_stat stat;
    for (int look = 0; look < LOOKS; look++) {
        if (trap_has_signal(remote, tid) || !proc_read_stat(remote->folder, tid, &stat))
            return false;
        clock_sleep(50 * MICROSECOND);
    }
    return true;
}

/* Watching takes time, so it is done before anything is paused. It shows which running threads
 * stream fragile calls, and leaves a peek of those that may never be held. */
static void study_running_threads(const struct holding *holding)
{
    const struct process *process = holding->remote->process;
    AUTO_FREE struct thread **watched = ALLOCATE(struct thread *, process->thread_count);
    const struct deadline proof_by = deadline_after(PROOF_TIME);
    size_t count = 0;
    for (size_t i = 0; i < process->thread_count; i++) {
        struct thread *thread = &process->threads[i];
        if (!thread_kept_running(thread))
            continue;
        if (!spare_if_sandboxed(holding->remote, thread) && holding->has_perf) {
            live_thread(process, thread)->seen_in_calls =
                deadline_passed(proof_by) || (never_has_trap(holding->remote, thread->tid) &&
                                              !perf_sees_only_user_code(holding->remote, thread) &&
                                              never_has_trap(holding->remote, thread->tid));
            continue;
        }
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
        !proc_read_stat(remote->folder, tid, &stat))
        return SLEEPS_SAFELY;
    if (stat.state != 'S')
        return stat.state == 'R' ? RUNS : SLEEPS_DEEPLY;
    return wchan_is_safe(remote->folder, tid) ? SLEEPS_SAFELY : SLEEPS_ON;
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
    if (!is_fragile || !proc_read_stat(remote->folder, tid, &stat) || strchr("Tt", stat.state))
        return SLEEPS_SAFELY;
    return stat.state == 'D' && !may_be_short ? SLEEPS_DEEPLY : SLEEPS_ANEW;
}

static enum activity find_activity(struct remote *remote, int32_t tid, struct thread_hold *own)
{
    struct syscall_line line;
    if (!proc_read_syscall(remote->folder, tid, &line))
        return guess_activity(remote, tid);
    if (line.running)
        return RUNS;
    /* The call's number alone clears most sleepers, and the others are paused meanwhile. */
    const struct wait bare = {.in_call = line.number >= 0,
                              .call = syscall_by_number(remote->process->arch, line.number)};
    if (!wait_is_fragile(&bare))
        return SLEEPS_SAFELY;
    const uint64_t number = proc_sleep_number(remote->folder, tid);
    if (number && number == own->sleep_number)
        return SLEEPS_ON;
    const enum activity activity = judge_sleep(remote, tid, own, &line);
    own->sleep_number = activity == SLEEPS_ANEW ? number : 0;
    return activity;
}

/* Tells whether the thread has lately neither slept nor worked in the kernel. */
static bool stays_in_own_code(const struct remote *remote, int32_t tid, struct kernel_visit *visit)
{
    struct proc_stat stat;
    struct proc_status status;
    if (!proc_read_stat(remote->folder, tid, &stat) ||
        !proc_read_status(remote->folder, tid, &status))
        return false;
    if (status.voluntary_switches + 1 != visit->sleeps || stat.system_ticks != visit->system_ticks)
        *visit = (struct kernel_visit){status.voluntary_switches + 1, stat.user_ticks,
                                       stat.system_ticks};
    return stat.user_ticks - visit->user_ticks >= TICKS_FOR_A_VERDICT;
}

/* Leaving a sleeper unheld costs only some registers. One that runs spoils the core's moment, which
 * is worth it only where a signal would lose data or kill, and not merely fail a wait. */
static bool shields_another(const struct holding *holding, const struct thread_hold *own, bool runs)
{
    for (size_t i = 0; own->takes_signals && i < holding->count; i++) {
        const struct thread_hold *other = &holding->threads[i];
        struct proc_stat stat;
        if (other != own && other->is_exposed && other->hold.state != HOLD_STOPPED &&
            (!runs || other->streams || other->is_barred) &&
            proc_read_stat(holding->remote->folder, holding->remote->process->threads[i].tid,
                           &stat) &&
            !stat.is_exiting)
            return true;
    }
    return false;
}

static bool may_interrupt_running(const struct holding *holding, int32_t tid,
                                  struct thread_hold *own)
{
    own->streams = own->streams || (own->lacks_trap && writes_in_bulk(holding->remote, tid));
    const bool seems_safe = !own->streams && !(holding->has_perf && own->makes_calls);
    /* It had a signal for the trap when it was studied, so it blocks them only for a moment. */
    own->expects_trap = own->lacks_trap && holding->has_perf && !own->makes_calls;
    /* A trap never springs for a thread that has blocked its signal since. */
    return (own->lacks_trap && seems_safe) || stays_in_own_code(holding->remote, tid, &own->visit);
}

static enum move choose_move(struct holding *holding, int32_t tid, struct thread_hold *own)
{
    const enum activity activity = find_activity(holding->remote, tid, own);
    if (shields_another(holding, own, activity == RUNS))
        return MOVE_NONE;
    own->sleeps_deeply = activity == SLEEPS_DEEPLY;
    if (activity == SLEEPS_SAFELY || activity == SLEEPS_DEEPLY)
        return MOVE_INTERRUPT;
    if (activity == SLEEPS_ON)
        return MOVE_NONE;
    if (own->trap < 0 && !own->lacks_trap)
        return MOVE_TRAP;
    if (activity != RUNS)
        return MOVE_NONE;
    return may_interrupt_running(holding, tid, own) ? MOVE_INTERRUPT : MOVE_NONE;
}

bool holding_seize(struct remote *remote, struct thread *thread, struct thread_hold *own)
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
    if (errno == ESRCH || !proc_read_status(remote->folder, thread->tid, &status))
        return false;
    thread->tracer = status.tracer;
    if (!status.tracer && proc_read_stat(remote->folder, thread->tid, &stat) && !stat.is_exiting)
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
    own->lacks_trap = own->lacks_trap && !own->expects_trap;
    own->expects_trap = false;
    /* Each turn looks at the thread afresh, so that it is interrupted right after a look. */
    while (is_open(own) && !own->is_interrupted) {
        const enum move move =
            holding->forces ? MOVE_INTERRUPT : choose_move(holding, thread->tid, own);
        if (move == MOVE_NONE)
            return;
        if (move == MOVE_TRAP) {
            own->trap = holding->has_perf ? trap_open(holding->remote, thread->tid) : -1;
            own->lacks_trap = own->trap < 0;
            if (!own->lacks_trap && holding_seize(holding->remote, thread, own))
                trap_set(own->trap);
        } else if (own->hold.state == HOLD_NONE) {
            holding_seize(holding->remote, thread, own);
        } else {
            hold_interrupt(&own->hold);
            own->is_interrupted = true;
        }
    }
    remove_trap(own);
}

/* A thread that spends most of its time in the kernel may be in long calls, such as getrandom. The
 * counts cover its whole life, so they include the work with which it began. */
static bool lives_in_kernel(const struct proc_stat *stat)
{
    return stat->system_ticks >= TICKS_FOR_A_VERDICT &&
           stat->system_ticks > stat->user_ticks * SYSTEM_TICKS_FOR_A_USER_TICK;
}

static bool hears_signals(const struct remote *remote, int32_t tid)
{
    static const int usual[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGUSR1,  SIGUSR2, SIGALRM,
                                SIGTERM, SIGCHLD, SIGURG,  SIGWINCH, SIGPROF, SIGIO};
    struct proc_status status;
    if (!proc_read_status(remote->folder, tid, &status))
        return false;
    bool hears = false;
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        hears |= !(status.blocked_signals >> (usual[i] - 1) & 1);
    return hears;
}

bool holding_has_children(const struct remote *remote, int32_t tid)
{
    char first[2];
    return proc_read(proc_path(remote->folder, tid, "children"), first, sizeof first) && first[0];
}

/* Does all that is slow about a thread, and pauses nothing. */
static void enlist(struct holding *holding, struct thread *thread, struct thread_hold *own)
{
    struct remote *remote = holding->remote;
    struct proc_stat stat;
    *own = (struct thread_hold){.trap = -1};
    own->is_barred =
        (holding->only && holding->only != thread) || !holding->admits(holding, thread, &stat);
    if (own->is_barred) {
        own->is_exposed =
            thread->capture.spared == SPARED_SANDBOXED && hears_signals(remote, thread->tid);
        return;
    }
    const struct live_thread *live = live_thread(remote->process, thread);
    const bool is_fragile = !holding->forces && wait_is_fragile(&thread->wait);
    remote->tid = thread->tid;
    own->streams = (is_fragile && call_may_return_short(remote, &thread->wait)) ||
                   (live->seen_writing && !thread->wait.in_call) || lives_in_kernel(&stat);
    own->makes_calls = (is_fragile && thread->state == 'S') || live->seen_in_calls;
    if (is_fragile && stat.state == 'S' && thread_has(thread, GIVES_UNBROKEN_SLEEP))
        own->sleep_number = live->run_count;
    /* A thread that only spends its time in the kernel is usually held within a moment. */
    const bool may_stay = own->sleep_number || (own->streams && (is_fragile || live->seen_writing));
    own->is_exposed = !holding->forces && may_stay && hears_signals(remote, thread->tid);
}

/* Seizing is slow, so it is done beforehand for the threads that are sure to be interrupted. */
static void seize_enlisted(struct holding *holding, size_t first)
{
    struct remote *remote = holding->remote;
    size_t exposed = 0;
    for (size_t i = 0; !holding->forces && i < holding->count; i++)
        exposed += holding->threads[i].is_exposed;
    for (size_t i = first; i < holding->count; i++) {
        struct thread *thread = &remote->process->threads[i];
        struct thread_hold *own = &holding->threads[i];
        own->takes_signals =
            exposed > own->is_exposed &&
            (thread->tid == remote->process->pid || holding_has_children(remote, thread->tid));
        if (!own->is_barred && !own->takes_signals &&
            (holding->forces || (thread->wait.in_call && !wait_is_fragile(&thread->wait))))
            holding_seize(remote, thread, own);
    }
}

static bool is_about_to_stop(const struct thread_hold *own)
{
    return (own->hold.state == HOLD_SEIZED && (own->is_interrupted || own->trap >= 0)) ||
           (own->expects_trap && is_open(own));
}

static bool is_worth_waiting_for(const struct remote *remote, const struct thread_hold *own,
                                 int64_t waited)
{
    const int64_t patience = own->sleeps_deeply ? DEEP_SLEEPER_TIME : STRAGGLER_TIME;
    if (!is_about_to_stop(own))
        return false;
    if (waited < (own->is_interrupted || own->expects_trap ? patience : TRAP_NAP))
        return true;
    struct proc_stat stat;
    return waited < STARVED_TIME && proc_read_stat(remote->folder, own->hold.tid, &stat) &&
           strchr("Rt", stat.state) &&
           (own->is_interrupted || trap_cpu_time(own->trap) < TRAP_CPU_TIME);
}

bool holding_await_stragglers(const struct remote *remote, const struct thread_hold *holds,
                              size_t count, int64_t since)
{
    const int64_t waited = clock_now() - since;
    for (size_t i = 0; i < count; i++) {
        if (!is_worth_waiting_for(remote, &holds[i], waited))
            continue;
        if (waited > MILLISECOND)
            pool_expect_long_wait();
        hold_await_any();
        return true;
    }
    return false;
}

static void await_stops(struct holding *holding)
{
    const int64_t since = clock_now();
    do {
        for (size_t i = 0; i < holding->count; i++)
            if (is_about_to_stop(&holding->threads[i]))
                advance(holding, i);
    } while (holding_await_stragglers(holding->remote, holding->threads, holding->count, since));
}

void holding_watch(struct holding *holding)
{
    for (size_t i = 0; i < holding->count; i++)
        advance(holding, i);
}

void holding_catch(struct holding *holding)
{
    holding_watch(holding);
    await_stops(holding);
}

void holding_settle(struct holding *holding)
{
    struct process *process = holding->remote->process;
    bool wants_all = !holding->only;
    for (size_t i = 0; i < process->thread_count; i++)
        wants_all &= !process->threads[i].hidden;
    int round = 0;
    do {
        holding->threads =
            reallocate(holding->threads, process->thread_count, sizeof *holding->threads);
        const size_t first = holding->count;
        for (; holding->count < process->thread_count; holding->count++)
            enlist(holding, &process->threads[holding->count], &holding->threads[holding->count]);
        seize_enlisted(holding, first);
        holding_catch(holding);
        /* Those that take signals may have been left alone for a thread that is held by now. */
        for (size_t i = 0; i < holding->count; i++)
            if (holding->threads[i].takes_signals)
                advance(holding, i);
        await_stops(holding);
    } while (wants_all && round++ < MOST_RELISTS &&
             process_add_new_threads(holding->remote, false));
}

bool holding_is_open(const struct holding *holding)
{
    for (size_t i = 0; i < holding->count; i++)
        if (is_open(&holding->threads[i]))
            return true;
    return false;
}

bool holding_examine(struct remote *remote, struct thread *thread, struct thread_hold *own,
                     struct held_registers *held)
{
    own->is_examined = hold_read_registers(&own->hold, remote->process->arch, held);
    if (own->is_examined)
        thread->capture.call_disturbed |=
            call_was_disturbed(remote, thread, held->regset, &held->registers);
    return own->is_examined;
}

static void release(struct holding *holding, struct thread *thread, struct thread_hold *own)
{
    struct held_registers held;
    remove_trap(own);
    if (hold_poll(&own->hold) == HOLD_STOPPED && !own->is_examined)
        holding_examine(holding->remote, thread, own, &held);
    const uint32_t pause_us = hold_release(&own->hold);
    thread->capture.stopped_us += pause_us;
    holding->pause_us = (uint32_t)max_u64(holding->pause_us, pause_us);
}

static void trace(struct pool_job *job, size_t unused)
{
    (void)unused;
    struct holding *holding = CONTAINER_OF(job, struct holding, tracer);
    hold_prepare(holding->killable);
    holding_settle(holding);
    holding->succeeded = holding->action(holding);
    for (size_t i = 0; i < holding->count; i++)
        release(holding, &holding->remote->process->threads[i], &holding->threads[i]);
}

void holding_run(struct holding *holding)
{
    if (!holding->forces)
        study_running_threads(holding);
    holding->tracer.run = trace;
    pool_run_apart(&holding->tracer, holding->killable);
}

void holding_deinit(struct holding *holding)
{
    for (size_t i = 0; i < holding->count; i++)
        remove_trap(&holding->threads[i]);
    free(holding->threads);
}
