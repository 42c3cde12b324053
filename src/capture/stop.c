#include "capture/stop.h"

#include <errno.h>

#include "base/own_filter.h"
#include "base/pool.h"
#include "base/system_calls.h"
#include "capture/code_views.h"
#include "capture/copy_plan.h"
#include "capture/heap_copy.h"
#include "capture/stop_rules.h"
#include "capture/trap.h"
#include "target/stack_window.h"

#define SPIN_TIME (200 * MICROSECOND)

enum { GROUP_COPY = 8 << 20, COMPARED_ARGUMENTS = 3 };

bool stop_take_registers(struct remote *remote, struct thread *thread, struct thread_hold *own)
{
    const struct process *process = remote->process;
    const struct arch *arch = process->arch;
    struct held_registers held;
    if (!holding_examine(remote, thread, own, &held))
        return false;
    struct registers registers = held.registers;
    /* ARM kernels step back to the call instruction before the stop, ready to restart it. */
    bool same_spot =
        thread_has(thread, GIVES_STACK) &&
        thread->capture.registers.value[arch->sp] == registers.value[arch->sp] &&
        thread->capture.registers.pc - registers.pc <= (arch->has_link_register ? 4U : 0U);
    for (size_t i = 0; thread->wait.in_call && i < COMPARED_ARGUMENTS; i++) {
        const unsigned number = arch->syscall_arguments[i];
        same_spot &= number == arch->syscall_result ||
                     thread->capture.registers.value[number] == registers.value[number];
    }
    if (same_spot && thread->wait.in_call) {
        registers.pc = thread->capture.registers.pc;
    } else if (thread_has(thread, GIVES_STACK) && !same_spot) {
        /* The thread has woken since it was peeked. */
        wait_clear(&thread->wait);
        if (thread->state == 'S')
            thread->state = 'R';
    }
    thread_set_captured(thread, CAPTURE_STOP, &registers);
    thread->capture.thread_pointer = hold_thread_pointer(&own->hold, arch, held.regset);
    thread->capture.stack_top =
        stack_top_of(process, thread->capture.thread_pointer, registers.value[arch->sp]);
    live_thread(process, thread)->stop_failed = false;
    live_thread(process, thread)->view = NULL;
    live_thread(process, thread)->past.busy_spell.sleeps++;
    return true;
}

/* Memory for one thread's copy. It is touched before the stop, because a page fault of ours would
 * lengthen the target's pause. */
struct staging {
    struct copy_plan plan;
    uint8_t *bytes; /* for the planned ranges; the first window goes to the pool's scratch buffer */
    struct heap_copy heap;
};

static struct staging staging_prepare(const struct process *process, const struct thread *thread)
{
    struct staging staging = {copy_plan_for(process, thread), NULL,
                              heap_copy_prepare(process, thread)};
    staging.bytes = reallocate(NULL, staging.plan.size, 1);
    explicit_bzero(staging.bytes, staging.plan.size);
    return staging;
}

static void copy_and_release(struct remote *remote, struct thread *thread, struct thread_hold *own,
                             struct staging *staging, bool code_changes)
{
    const struct process *process = remote->process;
    remote->tid = thread->tid;
    if (own->trap >= 0)
        trap_take_back(own->trap, remote, &own->hold);
    if (!stop_take_registers(remote, thread, own)) {
        thread->capture.stopped_us += hold_release(&own->hold);
        return;
    }
    if (code_changes)
        live_thread(process, thread)->view = code_view_while_held(remote);
    struct range window =
        stack_first_window(process, thread->capture.registers.value[process->arch->sp],
                           thread->capture.stack_top, HELD_COPY);
    uint8_t *scratch = pool_scratch() + window.start % SMALLEST_PAGE;
    remote->tid = thread->tid;
    size_t size = remote_read(remote, window.start, scratch, range_size(window));
    if (!size && stack_window_skip_guard(&window))
        size = remote_read(remote, window.start, scratch, range_size(window));
    struct range *ranges = staging->plan.ranges;
    for (size_t i = 0, at = 0; i < staging->plan.count; at += range_size(ranges[i++])) {
        const struct range rest = copy_plan_rest(ranges[i], window);
        const size_t got = remote_read(remote, rest.start, staging->bytes + at, range_size(rest));
        ranges[i] = (struct range){rest.start, rest.start + got};
    }
    heap_copy_fill(&staging->heap, remote);
    thread->capture.stopped_us += hold_release(&own->hold);

    heap_copy_keep(&staging->heap, thread);
    memory_add(&thread->capture.stack_copy, window.start, (struct span){scratch, size});
    for (size_t i = 0, at = 0; i < staging->plan.count; at += range_size(ranges[i++]))
        memory_add(&thread->capture.stack_copy, ranges[i].start,
                   (struct span){staging->bytes + at, range_size(ranges[i])});
    stack_copy_generated_code(&remote->reader, process, thread);
}

/* Checks what may have changed since the thread was looked at. A thread that is stopped `alone` may
 * yet be spared. The stop counts as failed until its registers are taken. */
static bool may_seize(struct remote *remote, struct thread *thread, bool alone,
                      struct proc_stat *stat)
{
    const struct process *process = remote->process;
    const bool stoppable =
        stop_is_possible(process, thread) && !live_process(process)->memory_stuck;
    live_thread(process, thread)->stop_failed = true;
    return stoppable && proc_read_stat(remote->folder, thread->tid, stat) &&
           strchr("RST", stat->state) && stat->start_stack == process->space.first_frame &&
           (stat->state == 'T' || stop_is_still_allowed(remote, thread, alone));
}

/* Spinning saves the time that waking us would add to the pause, unless it takes the thread's CPU.
 */
static void await_stop(struct hold *hold, int32_t its_cpu)
{
    const int cpu = system_current_cpu();
    const struct deadline deadline = deadline_after(SPIN_TIME);
    while (hold_poll(hold) == HOLD_SEIZED && !deadline_passed(deadline))
        if (cpu < 0 || its_cpu == cpu)
            hold_await_any();
}

struct each_job {
    struct pool_job job;
    bool code_changes; /* so a hold must also show which libraries are loaded */
    struct remote *remote;
    struct thread **threads;
    size_t count;
    struct thread_hold *holds;
    struct staging *stagings;
    bool by_traps;
};

static bool serve_stopped(const struct each_job *each, size_t count)
{
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        if (hold_poll(&each->holds[i].hold) != HOLD_STOPPED)
            continue;
        copy_and_release(each->remote, each->threads[i], &each->holds[i], &each->stagings[i],
                         each->code_changes);
        any = true;
    }
    return any;
}

static void run_each(struct pool_job *job, size_t unused)
{
    (void)unused;
    const struct each_job *each = CONTAINER_OF(job, struct each_job, job);
    const struct process *process = each->remote->process;
    hold_prepare(true);
    for (size_t i = 0; i < each->count; i++) {
        struct thread *thread = each->threads[i];
        each->stagings[i] = staging_prepare(process, thread);
        struct thread_hold *own = &each->holds[i];
        const bool wants_heap = thread->request.gives == GIVES_HEAP_COPY;
        struct proc_stat stat;
        if ((each->by_traps && own->trap < 0) || !may_seize(each->remote, thread, true, &stat))
            continue;
        /* The last check may have peeked at it, which brought all that a heap plan asks for. */
        if ((wants_heap && !thread->request.gives) || !holding_seize(each->remote, thread, own))
            continue;
        if (each->by_traps) {
            trap_set(own->trap);
            serve_stopped(each, i + 1);
            continue;
        }
        hold_interrupt(&own->hold);
        own->is_interrupted = true;
        /* A thread that waits for a CPU is not paused yet, so go on and come back to it. */
        if (each->count <= cpu_count() || thread->state != 'R')
            await_stop(&own->hold, stat.cpu);
        serve_stopped(each, i + 1);
    }
    for (int64_t since = clock_now();
         holding_await_stragglers(each->remote, each->holds, each->count, since);)
        if (serve_stopped(each, each->count))
            since = clock_now();
    for (size_t i = 0; i < each->count; i++) {
        if (each->holds[i].hold.state != HOLD_SEIZED)
            continue;
        if (each->by_traps)
            trap_unset(each->holds[i].trap);
        else if (each->threads[i]->state == 'R')
            each->threads[i]->capture.spared = SPARED_STARVED;
    }
    if (each->by_traps)
        serve_stopped(each, each->count);
}

static int open_trap(const struct remote *remote, const struct thread *thread)
{
    struct live_thread *live = live_thread(remote->process, thread);
    const int trap = own_filter_allows(RISK_PERF) ? trap_open(remote, thread->tid) : -1;
    live->was_trapped |= trap >= 0;
    live->must_not_be_held |= trap < 0 && live->perf_tried;
    live_process(remote->process)->perf_refused |=
        trap < 0 && !live->perf_tried && trap_has_signal(remote, thread->tid);
    return trap;
}

static void stop_each(struct remote *remote, struct thread **threads, size_t count, bool by_traps)
{
    struct each_job each = {{.run = run_each},
                            code_has_changed(remote),
                            remote,
                            threads,
                            count,
                            ALLOCATE(struct thread_hold, count),
                            ALLOCATE(struct staging, count),
                            by_traps};
    for (size_t i = 0; i < count; i++)
        each.holds[i].trap = by_traps ? open_trap(remote, threads[i]) : -1;
    pool_run_apart(&each.job, true);
    for (size_t i = 0; i < count; i++) {
        /* A thread without a staging was never tried, because no tracer could be started. */
        live_thread(remote->process, threads[i])->stop_failed |= !each.stagings[i].bytes;
        free(each.stagings[i].plan.ranges);
        free(each.stagings[i].bytes);
        heap_copy_deinit(&each.stagings[i].heap);
        close_at_scope_end(&each.holds[i].trap);
    }
    free(each.holds);
    free(each.stagings);
}

void stop_threads(struct remote *remote, struct thread **threads, size_t count)
{
    stop_each(remote, threads, count, false);
}

void stop_by_traps(struct remote *remote, struct thread **threads, size_t count)
{
    stop_each(remote, threads, count, true);
}

static bool admits(const struct holding *holding, struct thread *thread, struct proc_stat *stat)
{
    return may_seize(holding->remote, thread, holding->only, stat);
}

void stop_together(struct holding *holding)
{
    holding->forces = true;
    holding->admits = admits;
    holding_run(holding);
    holding_deinit(holding);
}

bool stop_copy_group(struct holding *holding)
{
    struct remote *remote = holding->remote;
    const struct process *process = remote->process;
    const struct code_view *view = code_view_while_held(remote);
    for (size_t i = 0; i < holding->count; i++) {
        struct thread *thread = &process->threads[i];
        struct thread_hold *own = &holding->threads[i];
        if (own->hold.state != HOLD_STOPPED || !stop_take_registers(remote, thread, own))
            continue;
        live_thread(process, thread)->view = view;
        const uint64_t sp = thread->capture.registers.value[process->arch->sp];
        struct range window =
            stack_first_window(process, sp, thread->capture.stack_top, GROUP_COPY);
        /* A top that is so far away is the end of a heap, on which fibers have their stacks. */
        if (window.end != thread->capture.stack_top)
            window.end = sp + HELD_COPY;
        remote->tid = thread->tid;
        stack_copy_first(&remote->reader, window, &thread->capture.stack_copy);
        stack_copy_generated_code(&remote->reader, process, thread);
    }
    return true;
}
