#include "relations/sleep_times.h"

#include <fcntl.h>
#include <sched.h>

#include "base/own_filter.h"
#include "base/pool.h"
#include "base/system_calls.h"
#include "capture/peek.h"

/* A CPU that is set apart from the scheduler runs something that must not be interrupted. */
static bool may_visit(size_t cpu, const cpu_set_t *ours)
{
    char isolated[8];
    return CPU_ISSET(cpu, ours) ||
           !proc_read((struct proc_path){AT_FDCWD, "/sys/devices/system/cpu/isolated"}, isolated,
                      sizeof isolated) ||
           isolated[0] < '0';
}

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
    const bool ran = thread->cpu_ns > last->cpu_ns + (thread->stopped_us ? COST_OF_A_STOP_NS : 0);
    const uint64_t then = clock->at - (uint64_t)(clock->read_at - last->read_at);
    thread->sleep_known = true;
    thread->asleep_ms = ran ? 0 : (then - min_u64(then, last->at)) / MILLISECOND;
    /* What was left of a timeout and what has passed make up its length. */
    if (thread->wait.timeout_is_rest)
        thread->wait.timeout_ms += thread->asleep_ms;
    thread->wait.timeout_is_rest = false;
}

bool sleep_is_suspicious(const struct process *process, const struct thread *thread)
{
    bool has_waiter = false;
    for (size_t i = 0; thread->runtime.holds_gil && i < process->thread_count; i++)
        has_waiter |=
            process->threads[i].wait.lock.kind == LOCK_GIL && process->threads[i].wait.confirmed;
    return has_waiter && thread->wait.in_call && thread->asleep_ms < LONG_WAIT_MS;
}

void sleep_watch(struct remote *remote, struct thread *thread)
{
    const int64_t start = clock_now();
    const uint64_t before = thread->asleep_ms;
    if (!thread_has(thread, GIVES_UNBROKEN_SLEEP) && !peek_finds_same_wait(remote, thread))
        return;
    pool_expect_long_wait();
    while (thread->asleep_ms < LONG_WAIT_MS) {
        clock_sleep(2 * MILLISECOND);
        if (!remote_still_sleeps(remote, thread))
            return;
        thread->sleep_known = true;
        thread->asleep_ms = before + (uint64_t)((clock_now() - start) / MILLISECOND);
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
        const struct live_thread *live = live_thread(&snapshot->processes[ref.process], thread);
        const size_t cpu = (size_t)live->first_cpu;
        if (thread->state == 'R' || !live->last_run.at || cpu >= CPU_SETSIZE)
            continue;
        if (!CPU_ISSET(cpu, &visited))
            clocks[cpu] = may_visit(cpu, &ours) ? read_clock_of(cpu) : (struct last_run){0};
        CPU_SET(cpu, &visited);
        measure_thread(thread, &live->last_run, &clocks[cpu]);
    }
    sched_setaffinity(0, sizeof ours, &ours);
}
