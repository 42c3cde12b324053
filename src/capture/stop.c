#include "capture/stop.h"

#include <elf.h>
#include <errno.h>

#include "base/pool.h"
#include "base/system_calls.h"
#include "capture/copy_plan.h"
#include "capture/disturbance.h"
#include "capture/priority.h"
#include "capture/process.h"
#include "capture/stop_rules.h"
#include "target/stack_window.h"

#define SPIN_TIME (200 * MICROSECOND)
/* A stop normally wakes us at once. A pause is measured no finer than this. */
#define POLL_PERIOD (100 * MICROSECOND)
/* How long to wait for a thread that has gone into a sleep that our interrupt cannot end. */
#define STRAGGLER_TIME (15 * MILLISECOND)
/* How long to wait for threads that only lack a CPU, since the last one got it. */
#define STARVED_TIME (500 * MILLISECOND)

enum { HELD_COPY = 64 << 10, GROUP_COPY = 8 << 20, MAX_RELISTS = 16, COMPARED_ARGUMENTS = 3 };

bool stop_take_registers(struct remote *remote, struct thread *thread, const struct hold *hold)
{
    const struct process *process = remote->process;
    const struct arch *arch = process->arch;
    uint8_t bytes[MAX_REGSET_SIZE];
    const struct span regset = {bytes, hold_read_regset(hold, NT_PRSTATUS, bytes, sizeof bytes)};
    if (regset.size != arch->regset_size)
        return false;
    struct registers registers;
    registers_from_block(&registers, arch, &arch->regset, regset);
    thread->capture.call_disturbed |= call_was_disturbed(remote, thread, regset, &registers);
    /* ARM kernels step back to the call instruction before the stop, ready to restart it. */
    bool same_place =
        thread_has(thread, GIVES_STACK) &&
        thread->capture.registers.value[arch->sp] == registers.value[arch->sp] &&
        thread->capture.registers.pc - registers.pc <= (arch->has_link_register ? 4U : 0U);
    for (size_t i = 0; thread->wait.in_call && i < COMPARED_ARGUMENTS; i++) {
        const unsigned number = arch->syscall_arguments[i];
        same_place &= number == arch->syscall_result ||
                      thread->capture.registers.value[number] == registers.value[number];
    }
    if (same_place && thread->wait.in_call) {
        registers.pc = thread->capture.registers.pc;
    } else if (thread_has(thread, GIVES_STACK) && !same_place) {
        /* The thread has woken since it was peeked. */
        wait_clear(&thread->wait);
        if (thread->state == 'S')
            thread->state = 'R';
    }
    thread_set_captured(thread, CAPTURE_STOP, &registers);
    thread->capture.thread_pointer = hold_thread_pointer(hold, arch, regset);
    thread->capture.stack_top =
        stack_top_of(process, thread->capture.thread_pointer, registers.value[arch->sp]);
    live_thread(process, thread)->stop_failed = false;
    live_thread(process, thread)->past.busy_spell.sleeps++;
    return true;
}

/* Memory for one thread's copy. It is touched before the stop, because a page fault of ours would
 * lengthen the target's pause. */
struct staging {
    struct copy_plan plan;
    uint8_t *bytes; /* for the planned ranges; the first window goes to the pool's scratch buffer */
};

static struct staging staging_prepare(const struct process *process, const struct thread *thread)
{
    struct staging staging = {copy_plan_for(process, thread), NULL};
    staging.bytes = reallocate(NULL, staging.plan.size, 1);
    explicit_bzero(staging.bytes, staging.plan.size);
    return staging;
}

static void copy_and_release(struct remote *remote, struct thread *thread, struct hold *hold,
                             struct staging *staging)
{
    const struct process *process = remote->process;
    if (!stop_take_registers(remote, thread, hold)) {
        thread->capture.stopped_us += hold_release(hold);
        return;
    }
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
    thread->capture.stopped_us += hold_release(hold);

    memory_add(&thread->capture.stack_copy, window.start, (struct span){scratch, size});
    for (size_t i = 0, at = 0; i < staging->plan.count; at += range_size(ranges[i++]))
        memory_add(&thread->capture.stack_copy, ranges[i].start,
                   (struct span){staging->bytes + at, range_size(ranges[i])});
    stack_copy_generated_code(&remote->reader, process, thread);
}

/* Checks what may have changed since the thread was looked at, and seizes it. A thread that is
 * stopped `alone` may yet be spared. */
static bool seize(struct remote *remote, struct thread *thread, struct hold *hold, bool alone)
{
    const struct process *process = remote->process;
    struct live_thread *live = live_thread(process, thread);
    const bool stoppable =
        stop_is_possible(process, thread) && !live_process(process)->memory_stuck;
    live->stop_failed = true;

    struct proc_stat stat;
    if (!stoppable || !proc_read_stat(remote->task, thread->tid, &stat) ||
        !strchr("RST", stat.state) || stat.start_stack != process->space.first_frame ||
        (stat.state != 'T' && !stop_is_still_allowed(remote, thread, alone)))
        return false;
    live->cpu = stat.cpu;
    if (hold_seize(hold, process->pid, thread->tid))
        return true;
    struct proc_status status;
    if (errno == ESRCH || !proc_read_status(remote->task, thread->tid, &status))
        return false;
    thread->tracer = status.tracer;
    if (!status.tracer && proc_read_stat(remote->task, thread->tid, &stat) && !stat.is_exiting)
        thread->capture.spared = SPARED_PTRACE_REFUSED;
    return false;
}

/* Spinning saves the time that waking us would add to the pause, unless it takes the thread's CPU.
 */
static void await_stop(struct hold *hold, int32_t its_cpu)
{
    const int cpu = system_current_cpu();
    const struct deadline deadline = deadline_after(SPIN_TIME);
    while (hold_poll(hold) == HOLD_SEIZED && !deadline_passed(deadline))
        if (cpu < 0 || its_cpu == cpu)
            hold_await_any(POLL_PERIOD);
}

/* Sleeps a moment. False once the threads that have not stopped are no longer worth waiting for. */
static bool wait_for_stragglers(const struct remote *remote, const struct hold *holds, size_t count,
                                int64_t since)
{
    const int64_t waited = clock_now() - since;
    bool worthwhile = false;
    for (size_t i = 0; !worthwhile && i < count; i++) {
        struct proc_stat stat;
        worthwhile = holds[i].state == HOLD_SEIZED &&
                     (waited < STRAGGLER_TIME ||
                      (waited < STARVED_TIME && proc_read_stat(remote->task, holds[i].tid, &stat) &&
                       strchr("Rt", stat.state)));
    }
    if (worthwhile && waited > MILLISECOND)
        pool_expect_long_wait();
    if (worthwhile)
        hold_await_any(POLL_PERIOD);
    return worthwhile;
}

/* A tracer that loses its CPU holds its threads meanwhile. One that walks their stacks works for
 * too long to be put before everything else. */
static void prepare_tracer(bool holds_briefly)
{
    if (holds_briefly)
        priority_for_tracer();
    hold_prepare();
    /* A page fault of ours would lengthen the target's pause. */
    memset(pool_scratch(), 0, HELD_COPY + 2 * SMALLEST_PAGE);
}

struct each_job {
    struct pool_job job;
    struct remote *remote;
    struct thread **threads;
    size_t count;
    struct hold *holds;
    struct staging *stagings;
};

static bool serve_stopped(const struct each_job *each, size_t count)
{
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        if (hold_poll(&each->holds[i]) != HOLD_STOPPED)
            continue;
        copy_and_release(each->remote, each->threads[i], &each->holds[i], &each->stagings[i]);
        any = true;
    }
    return any;
}

static void run_each(struct pool_job *job, size_t unused)
{
    (void)unused;
    const struct each_job *each = CONTAINER_OF(job, struct each_job, job);
    const struct process *process = each->remote->process;
    prepare_tracer(true);
    for (size_t i = 0; i < each->count; i++) {
        struct thread *thread = each->threads[i];
        each->stagings[i] = staging_prepare(process, thread);
        if (!seize(each->remote, thread, &each->holds[i], true))
            continue;
        hold_interrupt(&each->holds[i]);
        /* A thread that waits for a CPU is not paused yet, so go on and come back to it. */
        if (each->count <= cpu_count() || thread->state != 'R')
            await_stop(&each->holds[i], live_thread(process, thread)->cpu);
        serve_stopped(each, i + 1);
    }
    for (int64_t since = clock_now();
         wait_for_stragglers(each->remote, each->holds, each->count, since);)
        if (serve_stopped(each, each->count))
            since = clock_now();
    for (size_t i = 0; i < each->count; i++)
        if (each->holds[i].state == HOLD_SEIZED && each->threads[i]->state == 'R')
            each->threads[i]->capture.spared = SPARED_STARVED;
}

void stop_threads(struct remote *remote, struct thread **threads, size_t count)
{
    struct each_job each = {{.run = run_each},
                            remote,
                            threads,
                            count,
                            ALLOCATE(struct hold, count),
                            ALLOCATE(struct staging, count)};
    pool_run_apart(&each.job, true);
    for (size_t i = 0; i < count; i++) {
        /* A thread without a staging was never tried, because no tracer could be started. */
        live_thread(remote->process, threads[i])->stop_failed |= !each.stagings[i].bytes;
        free(each.stagings[i].plan.ranges);
        free(each.stagings[i].bytes);
    }
    free(each.holds);
    free(each.stagings);
}

struct together_job {
    struct pool_job job;
    struct remote *remote;
    struct group_hold *group;
};

/* Seizes the threads that have no hold yet, then stops them in one burst. */
static void hold_newcomers(struct remote *remote, struct group_hold *group)
{
    struct process *process = remote->process;
    const size_t first = group->count;
    group->holds = reallocate(group->holds, process->thread_count, sizeof *group->holds);
    for (; group->count < process->thread_count; group->count++) {
        struct thread *thread = &process->threads[group->count];
        group->holds[group->count] = (struct hold){0};
        if (!group->only || group->only == thread)
            seize(remote, thread, &group->holds[group->count], group->only);
    }
    for (size_t i = first; i < group->count; i++)
        if (group->holds[i].state == HOLD_SEIZED)
            hold_interrupt(&group->holds[i]);
    const int64_t since = clock_now();
    do {
        for (size_t i = first; i < group->count; i++)
            hold_poll(&group->holds[i]);
    } while (wait_for_stragglers(remote, group->holds + first, group->count - first, since));
}

static bool any_hidden(const struct process *process)
{
    for (size_t i = 0; i < process->thread_count; i++)
        if (process->threads[i].hidden)
            return true;
    return false;
}

static void run_together(struct pool_job *job, size_t unused)
{
    (void)unused;
    const struct together_job *together = CONTAINER_OF(job, struct together_job, job);
    struct remote *remote = together->remote;
    struct group_hold *group = together->group;
    prepare_tracer(group->killable);
    hold_newcomers(remote, group);
    const bool wants_all = !group->only && !any_hidden(remote->process);
    for (int round = 0; wants_all && round < MAX_RELISTS && process_add_new_threads(remote, false);
         round++)
        hold_newcomers(remote, group);
    group->action(group, remote);
    for (size_t i = 0; i < group->count; i++) {
        hold_poll(&group->holds[i]);
        remote->process->threads[i].capture.stopped_us += hold_release(&group->holds[i]);
    }
}

void stop_together(struct remote *remote, struct group_hold *group)
{
    struct together_job together = {{.run = run_together}, remote, group};
    pool_run_apart(&together.job, group->killable);
    free(group->holds);
    group->holds = NULL;
    group->count = 0;
}

void stop_copy_group(struct group_hold *group, struct remote *remote)
{
    const struct process *process = remote->process;
    for (size_t i = 0; i < group->count; i++) {
        struct thread *thread = &process->threads[i];
        if (group->holds[i].state != HOLD_STOPPED ||
            !stop_take_registers(remote, thread, &group->holds[i]))
            continue;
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
}
