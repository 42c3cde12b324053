#include "relations/sleep_times.h"

#include <sched.h>

#include "base/own_filter.h"
#include "base/pool.h"
#include "base/system_calls.h"
#include "capture/peek.h"

static struct last_run read_clock_of(size_t cpu)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    pool_call_begin();
    const bool moved = sched_setaffinity(0, sizeof only, &only) == 0;
    pool_call_end();
    return moved ? proc_read_cpu_clock() : (struct last_run){0};
}

static void measure_thread(struct thread *thread, const struct last_run *last,
                           const struct last_run *clock)
{
    if (!clock->at)
        return;
    /* A thread that ran while it was read may have moved to a CPU with another clock. */
    const bool ran =
        thread->cpu_ns > last->cpu_ns + (thread->capture.stopped_us ? COST_OF_A_STOP_NS : 0);
    const uint64_t then = clock->at - (uint64_t)(clock->read_at - last->read_at);
    thread->sleep_known = true;
    thread->asleep_ms = ran ? 0 : (then - min_u64(then, last->at)) / MILLISECOND;
    /* What was left of a timeout and what has passed make up its length. */
    if (thread->wait.timeout_is_rest)
        thread->wait.timeout_ms += thread->asleep_ms;
    thread->wait.timeout_is_rest = false;
}

/* Tells whether the wait would be a finding, or part of one, if it turned out to be long. */
static bool matters_if_long(const struct thread *thread)
{
    const struct wait *wait = &thread->wait;
    if (thread->state == 'D' || thread->state == 't')
        return true;
    if (wait_is_for_lock(wait))
        return wait->confirmed ||
               (wait->in_call && !wait->timed && lock_has_holder(&wait->lock.kind));
    bool is_owed =
        wait_is_for_file_lock(wait) || (wait_is_for_process(wait) && wait->channel.writes);
    /* A TCP connection tells by itself how long it has gone unanswered. */
    for (size_t i = 0; i < wait->endpoint_count; i++) {
        const struct endpoint *endpoint = &wait->endpoints[i];
        is_owed |= endpoint_awaits_room(endpoint) ||
                   (endpoint_is_unanswered(endpoint) && !endpoint->quiet_ms);
    }
    return is_owed;
}

/* Tells whether nobody would be left to wake its threads, if all their sleeps were long. */
static bool may_have_no_waker(const struct process *process)
{
    for (size_t i = 0; i < process->thread_count; i++) {
        const struct thread *thread = &process->threads[i];
        if (thread->state != 'Z' && (wait_kind(&thread->wait) != CALL_FUTEX || thread->wait.timed ||
                                     (thread->sleep_known && thread->asleep_ms < LONG_WAIT_MS)))
            return false;
    }
    return true;
}

bool sleep_is_suspicious(const struct process *process, const struct thread *thread)
{
    return live_thread(process, thread)->sleep_unmeasured &&
           (matters_if_long(thread) || live_process(process)->may_have_no_waker);
}

void sleep_watch(struct remote *remote, struct thread *thread)
{
    const bool unbroken = thread_has(thread, GIVES_UNBROKEN_SLEEP);
    if (!unbroken && !peek_finds_same_wait(remote, thread))
        return;
    /* Counting from the peek lets all threads that are watched share one second. */
    const int64_t start = unbroken ? live_thread(remote->process, thread)->peeked_at : clock_now();
    const uint64_t before = thread->asleep_ms;
    pool_expect_long_wait();
    thread->sleep_known = true;
    for (int64_t now = clock_now(); remote_still_sleeps(remote, thread); now = clock_now()) {
        thread->asleep_ms = before + (uint64_t)((now - start) / MILLISECOND);
        if (thread->asleep_ms >= LONG_WAIT_MS)
            return;
        clock_sleep(2 * MILLISECOND);
    }
}

void sleep_times_measure(struct snapshot *snapshot)
{
    cpu_set_t ours, visited;
    CPU_ZERO(&visited);
    if (sched_getaffinity(0, sizeof ours, &ours) != 0 || !own_filter_allows(RISK_AFFINITY))
        return;
    AUTO_FREE struct last_run *clocks = reallocate(NULL, CPU_SETSIZE, sizeof *clocks);
    struct thread_ref ref = THREAD_REF_START;
    for (struct thread *thread; (thread = snapshot_next_thread(snapshot, &ref));) {
        struct live_thread *live = live_thread(&snapshot->processes[ref.process], thread);
        const size_t cpu = (size_t)live->first_cpu;
        if (thread->state == 'R' || !live->last_run.read_at)
            continue;
        /* A CPU that we were not given may be kept for something that must not be interrupted. */
        live->sleep_unmeasured = !live->last_run.at || cpu >= CPU_SETSIZE || !CPU_ISSET(cpu, &ours);
        if (live->sleep_unmeasured)
            continue;
        if (!CPU_ISSET(cpu, &visited))
            clocks[cpu] = read_clock_of(cpu);
        CPU_SET(cpu, &visited);
        measure_thread(thread, &live->last_run, &clocks[cpu]);
    }
    sched_setaffinity(0, sizeof ours, &ours);
    for (size_t i = 0; i < snapshot->process_count; i++)
        if (snapshot->processes[i].thread_count)
            live_process(&snapshot->processes[i])->may_have_no_waker =
                may_have_no_waker(&snapshot->processes[i]);
}
