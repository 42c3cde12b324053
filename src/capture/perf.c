#include "capture/perf.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/own_filter.h"
#include "base/pool.h"
#include "capture/code_views.h"
#include "capture/peek.h"
#include "target/call.h"
#include "target/stack_window.h"
#include "target/thumb.h"

#define SAMPLE_PERIOD (20 * MICROSECOND)
/* Most threads that read as running have only just woken, and a peek also gives their wait. */
#define NAP_CHANCE (40 * MICROSECOND)
/* In a profile, a thread that was running must be shown running, so its next nap is passed over. */
#define PROFILE_PATIENCE (2 * MILLISECOND)
/* Threads that get no CPU are given up when none of them has given a sample for this long. */
#define STARVED_TIME SECOND
/* A thread that has used this much CPU without a sample is inside a long system call. */
#define LONG_CALL_CPU (30 * MILLISECOND)
/* On a crowded CPU, a thread that only wakes for moments spends most of its time waiting to run. */
#define CROWDED_NAP_CHANCE (250 * MILLISECOND)
#define CROWDED_NAP_PAUSE (500 * MICROSECOND)

enum { MOST_PERCENT_OF_NAPPER = 4 };
enum { MOST_KEPT_OPEN = 256, LONGEST_POLL_MS = 16, MOST_RESAMPLES = 16 };

struct attempt {
    struct thread *thread;
    struct perf_event *event;
    bool armed, finished;
    uint64_t
        cpu_ns;     /* at the first peek after it was armed, since opening an event can take long */
    uint64_t stamp; /* of the process's code, just before it was armed */
    int resamples;
    /* It uses next to no CPU, and had given it up so often before the sample. */
    bool may_only_nap;
    uint64_t naps;
};

struct batch {
    struct remote *remote;
    struct attempt *attempts;
    size_t count, unfinished, armed;
    bool profiling;
};

static void keep_sample(struct remote *remote, struct thread *thread,
                        const struct perf_sample *sample)
{
    const struct process *process = remote->process;
    const uint64_t sp = sample->registers.value[process->arch->sp];
    if (!sp) {
        /* Only a helper that the kernel has added to the process has no user registers. */
        thread->capture.obstacle =
            sample->registers.known ? OBSTACLE_KERNEL_ONLY : OBSTACLE_NO_ACCESS;
        return;
    }
    thread_set_captured(thread, CAPTURE_PERF, &sample->registers);
    wait_clear(&thread->wait);
    thread->state = 'R';
    thread->capture.stack_top = stack_top_of(process, thread->capture.thread_pointer, sp);
    const struct range window =
        stack_first_window(process, sp, thread->capture.stack_top, sample->stack.size);
    memory_add(&thread->capture.stack_copy, sp, span_part(sample->stack, 0, window.end - sp));
    remote->tid = thread->tid;
    if (process->arch->has_thumb)
        thread->capture.registers.pc |=
            code_looks_like_thumb(&remote->reader, thread->capture.registers.pc);
    stack_copy_generated_code(&remote->reader, process, thread);
}

/* Half of the descriptors are left for reading /proc. */
static bool is_scarce(int fd)
{
    return fd > sysconf(_SC_OPEN_MAX) / 2;
}

static void finish(struct batch *batch, struct attempt *attempt, bool sampled)
{
    batch->armed -= attempt->armed;
    batch->unfinished--;
    attempt->armed = false;
    attempt->finished = true;
    /* An event that gave no sample is still on. Open ones count against the limit on locked memory.
     */
    const bool keep = sampled && batch->profiling && batch->armed == batch->unfinished &&
                      !budget_is_tight() && !is_scarce(attempt->event->fd) &&
                      live_process(batch->remote->process)->thread_count <= MOST_KEPT_OPEN;
    if (!keep)
        perf_event_close(attempt->event);
}

/* All events are armed before any is waited for, so that threads wait for their CPUs side by side.
 */
static void arm_events(struct batch *batch)
{
    const struct process *process = batch->remote->process;
    for (struct attempt *attempt = batch->attempts; attempt < batch->attempts + batch->count;
         attempt++) {
        if (attempt->armed && is_scarce(attempt->event->fd))
            return;
        if (attempt->armed || attempt->finished)
            continue;
        const bool open =
            attempt->event->ring || perf_event_open_for(attempt->event, attempt->thread->tid,
                                                        process->arch, SAMPLE_PERIOD, true);
        /* There will be room again once an event is closed. */
        if (!open && batch->armed && (errno == ENOMEM || errno == EMFILE))
            return;
        live_process(process)->perf_refused |= !open && errno != ESRCH;
        live_thread(process, attempt->thread)->perf_was_blind = attempt->event->user_only;
        attempt->stamp = code_stamp(batch->remote);
        attempt->armed = open && perf_event_arm(attempt->event, 1);
        batch->armed += attempt->armed;
        live_thread(process, attempt->thread)->perf_tried = attempt->armed;
        if (!attempt->armed)
            finish(batch, attempt, false);
        else if (is_scarce(attempt->event->fd))
            return;
    }
}

static void await_samples(const struct batch *batch, int milliseconds)
{
    AUTO_FREE struct pollfd *events = ALLOCATE(struct pollfd, batch->count);
    for (size_t i = 0; i < batch->count; i++)
        events[i] = (struct pollfd){batch->attempts[i].armed ? batch->attempts[i].event->fd : -1,
                                    POLLIN, 0};
    pool_call_begin();
    const int ready = poll(events, batch->count, milliseconds);
    pool_call_end();
    if (ready == 0)
        pool_expect_long_wait();
}

/* Gives the thread its view, and returns false if a load came too close to the sample for that and
 * another is worth taking. In a profile a second sample would hide the time that loading takes. */
static bool tie_to_code(struct batch *batch, struct attempt *attempt)
{
    const struct code_view *view = code_view_since(batch->remote, attempt->stamp);
    live_thread(batch->remote->process, attempt->thread)->view = view;
    if (view || !attempt->stamp || batch->profiling || attempt->resamples++ == MOST_RESAMPLES)
        return true;
    perf_event_hurry(attempt->event);
    attempt->stamp = code_stamp(batch->remote);
    return !perf_event_arm(attempt->event, 1);
}

static bool collect_samples(struct batch *batch)
{
    const size_t before = batch->unfinished;
    struct perf_sample sample;
    for (struct attempt *attempt = batch->attempts; attempt < batch->attempts + batch->count;
         attempt++) {
        if (attempt->armed &&
            perf_event_next(attempt->event, batch->remote->process->arch, &sample)) {
            keep_sample(batch->remote, attempt->thread, &sample);
            if (tie_to_code(batch, attempt))
                finish(batch, attempt, true);
        }
    }
    return batch->unfinished < before;
}

static void peek_at_the_rest(struct batch *batch, bool starved)
{
    for (struct attempt *attempt = batch->attempts; attempt < batch->attempts + batch->count;
         attempt++) {
        if (attempt->finished)
            continue;
        struct thread *thread = attempt->thread;
        const enum peek_result result = peek_thread(batch->remote, thread);
        peek_note_result(batch->remote, thread, result);
        if (attempt->armed && !attempt->cpu_ns)
            attempt->cpu_ns = thread->cpu_ns;
        const bool in_long_call = attempt->armed && attempt->event->user_only &&
                                  thread->cpu_ns - attempt->cpu_ns > (uint64_t)LONG_CALL_CPU;
        if (result == PEEK_CONFIRMED || result == PEEK_GONE) {
            finish(batch, attempt, false);
        } else if (in_long_call || starved) {
            thread->capture.spared = in_long_call ? SPARED_IN_CALLS : SPARED_STARVED;
            finish(batch, attempt, false);
        }
    }
}

static bool count_naps(const struct remote *remote, const struct thread *thread, uint64_t *naps)
{
    struct proc_status status;
    if (!proc_read_status(remote->folder, thread->tid, &status))
        return false;
    *naps = status.voluntary_switches;
    return true;
}

static void note_nappers(struct batch *batch)
{
    for (struct attempt *attempt = batch->attempts; attempt < batch->attempts + batch->count;
         attempt++) {
        const struct thread *thread = attempt->thread;
        attempt->may_only_nap = !attempt->finished &&
                                live_thread(batch->remote->process, thread)->last_run.read_at &&
                                thread->cpu_percent <= MOST_PERCENT_OF_NAPPER &&
                                count_naps(batch->remote, thread, &attempt->naps);
    }
}

/* A thread that only woke for a moment, as the waiters for some locks do, shows more asleep. */
static void peek_at_nappers(struct batch *batch)
{
    const struct deadline deadline = deadline_after(CROWDED_NAP_CHANCE);
    const bool are_few = batch->count <= cpu_count();
    clock_sleep(NAP_CHANCE);
    for (bool is_first = true;; is_first = false) {
        bool any_left = false;
        for (struct attempt *attempt = batch->attempts; attempt < batch->attempts + batch->count;
             attempt++) {
            struct thread *thread = attempt->thread;
            uint64_t naps;
            if (thread->capture.method != CAPTURE_PERF)
                continue;
            if (is_first && attempt->may_only_nap)
                attempt->may_only_nap =
                    count_naps(batch->remote, thread, &naps) && naps != attempt->naps;
            if (!attempt->may_only_nap && !(is_first && are_few))
                continue;
            const enum peek_result result = peek_thread(batch->remote, thread);
            attempt->may_only_nap &= result == PEEK_RUNNING || result == PEEK_MOVED;
            any_left |= attempt->may_only_nap;
        }
        if (!any_left || deadline_passed(deadline))
            return;
        pool_expect_long_wait();
        clock_sleep(CROWDED_NAP_PAUSE);
    }
}

void perf_threads(struct remote *remote, struct thread **threads, size_t count)
{
    live_process(remote->process)->perf_refused = !own_filter_allows(RISK_PERF);
    if (live_process(remote->process)->perf_refused)
        return;
    AUTO_FREE struct attempt *attempts = ALLOCATE(struct attempt, count);
    struct batch batch = {remote, attempts, count,
                          count,  0,        live_process(remote->process)->options->sampling};
    for (size_t i = 0; i < count; i++)
        attempts[i] = (struct attempt){
            .thread = threads[i], .event = &live_thread(remote->process, threads[i])->past.event};
    if (!batch.profiling && count <= cpu_count()) {
        clock_sleep(NAP_CHANCE);
        peek_at_the_rest(&batch, false);
    }
    if (!batch.profiling)
        note_nappers(&batch);

    arm_events(&batch);
    int64_t pause = batch.profiling ? PROFILE_PATIENCE : MILLISECOND;
    struct deadline next_peek = deadline_after(pause), starved = deadline_after(STARVED_TIME);
    for (; batch.unfinished; arm_events(&batch)) {
        await_samples(&batch, deadline_milliseconds(next_peek));
        if (collect_samples(&batch))
            starved = deadline_after(STARVED_TIME);
        if (!deadline_passed(next_peek))
            continue;
        peek_at_the_rest(&batch, deadline_passed(starved));
        pause = (int64_t)min_u64((uint64_t)pause * 2,
                                 (uint64_t)LONGEST_POLL_MS * MILLISECOND * (1 + count / 8));
        next_peek = deadline_after(pause);
    }
    if (!batch.profiling)
        peek_at_nappers(&batch);
}

bool perf_sees_only_user_code(struct remote *remote, const struct thread *thread)
{
    enum { SAMPLES = 24 };
    const struct arch *arch = remote->process->arch;
    remote->tid = thread->tid;
    struct proc_status before, after;
    struct perf_event event = {0};
    bool quiet = proc_read_status(remote->folder, thread->tid, &before) &&
                 perf_event_open_for(&event, thread->tid, arch, MILLISECOND / 2, false) &&
                 perf_event_arm(&event, SAMPLES) &&
                 !(event.user_only && live_thread(remote->process, thread)->often_in_kernel);
    pool_expect_long_wait();
    const struct deadline starved = deadline_after(STARVED_TIME);
    for (int samples = 0; quiet && samples < SAMPLES;) {
        pool_call_begin();
        clock_sleep(2 * MILLISECOND);
        pool_call_end();
        /* Faults and the scheduler count as the kernel too, but a stop does them no harm. */
        for (struct perf_sample sample; perf_event_next(&event, arch, &sample); samples++)
            quiet &= !sample.in_kernel || !call_ends_at(&remote->reader, arch, sample.registers.pc);
        quiet = quiet && !deadline_passed(starved) &&
                proc_read_status(remote->folder, thread->tid, &after) &&
                after.voluntary_switches == before.voluntary_switches;
    }
    perf_event_close(&event);
    return quiet;
}
