#include "capture/stop.h"

#include <elf.h>
#include <errno.h>
#include <sched.h>

#include "base/pool.h"
#include "capture/disturbance.h"
#include "capture/peek.h"
#include "capture/process.h"

#define SPIN_TIME (200 * MICROSECOND)
#define POLL_PERIOD (30 * MICROSECOND)
/* For a thread that has gone into a sleep that our interrupt cannot end. */
#define STRAGGLER_TIME (15 * MILLISECOND)
/* For one that only waits for a CPU. */
#define STARVED_TIME (500 * MILLISECOND)

enum {
    PAGE = 4096,
    HELD_COPY = 64 << 10,
    GROUP_COPY = 8 << 20,
    CODE_COPY = 256,
    MAX_RELISTS = 16,
    LAST_PEEKS = 8,
    COMPARED_ARGUMENTS = 3
};

bool thread_can_be_stopped(const struct thread *thread)
{
    return !thread->hidden && !thread->frozen && !thread->tracer && !thread->live.stop_failed &&
           thread->state && strchr("RST", thread->state) && thread->stack.end != END_KERNEL_ONLY &&
           thread->stack.end != END_EXITED;
}

bool stop_take_registers(const struct process *process, struct thread *thread,
                         const struct hold *hold)
{
    const struct arch *arch = process->arch;
    uint8_t bytes[MAX_REGSET_SIZE];
    const struct span regset = {bytes, hold_read_regset(hold, NT_PRSTATUS, bytes, sizeof bytes)};
    if (regset.size != arch->regset_size)
        return false;
    struct registers registers;
    registers_from_block(&registers, arch, &arch->regset, regset);
    thread->call_disturbed |= call_was_disturbed(arch, thread, regset, &registers);
    /* ARM kernels step back to the call instruction before the stop, ready to restart it. */
    bool same_place = thread->source != SOURCE_NONE &&
                      thread->registers.value[arch->sp] == registers.value[arch->sp] &&
                      thread->registers.pc - registers.pc <= (arch->has_link_register ? 4U : 0U);
    for (size_t i = 0; thread->wait.in_call && i < COMPARED_ARGUMENTS; i++) {
        const unsigned number = arch->syscall_arguments[i];
        same_place &= number == arch->syscall_result ||
                      thread->registers.value[number] == registers.value[number];
    }
    if (same_place && thread->wait.in_call) {
        registers.pc = thread->registers.pc;
    } else if (thread->source != SOURCE_NONE && !same_place) {
        /* It has woken since it was peeked. */
        text_replace(&thread->wait.object, NULL);
        thread->wait = (struct wait){0};
        if (thread->state == 'S')
            thread->state = 'R';
    }
    thread->registers = registers;
    thread->source = SOURCE_STOP;
    thread->live.needs_unwinding = true;
    return true;
}

/* No file holds generated code, and the unwinder needs to see whether its frame is set up. */
static void copy_generated_code(struct remote *remote, struct thread *thread)
{
    const uint64_t pc = arch_code_address(remote->process->arch, thread->registers.pc);
    if (!process_module_at(remote->process, pc))
        remote_copy(remote, pc, CODE_COPY, &thread->memory);
}

static void copy_and_release(struct remote *remote, struct thread *thread, struct hold *hold)
{
    const struct process *process = remote->process;
    if (!stop_take_registers(process, thread, hold)) {
        thread->stopped_us += hold_release(hold);
        return;
    }
    const struct range window = remote_stack_window(
        process, thread->registers.value[process->arch->sp], HELD_COPY, &thread->stack_top);
    uint8_t *scratch = pool_scratch() + window.start % PAGE;
    remote->tid = thread->tid;
    /* The old bytes must not be paired with the new registers if this read never returns. */
    struct memory old = thread->memory;
    thread->memory = (struct memory){0};
    const size_t size =
        remote_read(remote, window.start, scratch, (size_t)(window.end - window.start));
    thread->stopped_us += hold_release(hold);

    memory_deinit(&old);
    memory_add(&thread->memory, window.start, (struct span){scratch, size});
    copy_generated_code(remote, thread);
    thread->live.stop_failed = false;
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

static bool found_in_fragile_call(struct remote *remote, struct thread *thread)
{
    enum peek_result result = PEEK_MOVED;
    for (int attempt = 0; attempt < LAST_PEEKS && result == PEEK_MOVED; attempt++)
        result = peek_thread(remote, thread);
    thread->live.needs_unwinding |= result == PEEK_CONFIRMED;
    if (result != PEEK_CONFIRMED)
        return result == PEEK_DENIED && thread->state == 'S' && is_sandboxed(remote, thread->tid);
    return wait_is_fragile(&thread->wait) ||
           (wait_resumes_by_restart_syscall(&thread->wait) && is_sandboxed(remote, thread->tid));
}

/* Checks what may have changed since the thread was looked at, and seizes it. */
static bool seize(struct remote *remote, struct thread *thread, struct hold *hold,
                  bool spare_fragile)
{
    *hold = (struct hold){0};
    const bool stoppable = thread_can_be_stopped(thread) && !remote->process->live.memory_stuck;
    thread->live.needs_stop = false;
    thread->live.stop_failed = true;
    if (!stoppable)
        return false;
    struct proc_stat stat;
    if (!proc_read_stat(remote->task, thread->tid, &stat) || !strchr("RST", stat.state) ||
        stat.start_stack != remote->process->live.start_stack ||
        (spare_fragile && stat.state != 'T' && found_in_fragile_call(remote, thread)))
        return false;
    thread->live.cpu = stat.cpu;
    if (hold_seize(hold, remote->process->pid, thread->tid))
        return true;
    struct proc_status status;
    if (errno == EPERM && proc_read_status(remote->task, thread->tid, &status))
        thread->tracer = status.tracer;
    return false;
}

/* Spinning saves the time that waking us would add to the pause, unless it takes the thread's CPU.
 */
static enum hold_state spin_for_stop(struct hold *hold, const struct thread *thread)
{
    /* Not sched_getcpu(), whose cached answer is that of the thread that started this tracer. */
    unsigned cpu = 0;
    const bool shares_cpu = getcpu(&cpu, NULL) != 0 || thread->live.cpu == (int32_t)cpu;
    const struct deadline deadline = deadline_after(SPIN_TIME);
    while (hold_poll(hold) == HOLD_SEIZED && !deadline_passed(deadline))
        if (shares_cpu)
            sched_yield();
    return hold->state;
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
    if (worthwhile) {
        pool_call_begin();
        clock_sleep(POLL_PERIOD);
        pool_call_end();
    }
    return worthwhile;
}

bool stop_one(struct remote *remote, struct thread *thread, struct hold *hold, bool spare_fragile)
{
    if (!seize(remote, thread, hold, spare_fragile))
        return false;
    const int64_t since = clock_now();
    hold_interrupt(hold);
    spin_for_stop(hold, thread);
    while (wait_for_stragglers(remote, hold, 1, since))
        hold_poll(hold);
    return hold->state == HOLD_STOPPED;
}

static void prepare_tracer(void)
{
    hold_prepare();
    /* A page fault of ours would count as the target's pause. */
    memset(pool_scratch(), 0, HELD_COPY + 2 * PAGE);
}

struct each_job {
    struct pool_job job;
    struct remote *remote;
    struct thread *threads;
    size_t count;
    bool spare_fragile;
};

static void serve_stopped(const struct each_job *each, struct hold *holds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (hold_poll(&holds[i]) == HOLD_STOPPED)
            copy_and_release(each->remote, &each->threads[i], &holds[i]);
}

static void run_each(struct pool_job *job, size_t unused)
{
    (void)unused;
    const struct each_job *each = CONTAINER_OF(job, struct each_job, job);
    AUTO_FREE struct hold *holds = ALLOCATE(struct hold, each->count);
    prepare_tracer();
    for (size_t i = 0; i < each->count; i++) {
        struct thread *thread = &each->threads[i];
        if (!thread->live.needs_stop ||
            !seize(each->remote, thread, &holds[i], each->spare_fragile))
            continue;
        hold_interrupt(&holds[i]);
        /* One that is waiting for a CPU is not paused yet, so go on and come back to it. */
        spin_for_stop(&holds[i], thread);
        serve_stopped(each, holds, i + 1);
    }
    for (const int64_t since = clock_now();
         wait_for_stragglers(each->remote, holds, each->count, since);)
        serve_stopped(each, holds, each->count);
}

void stop_each(struct remote *remote, struct thread *threads, size_t count, bool spare_fragile)
{
    struct each_job each = {{.run = run_each}, remote, threads, count, spare_fragile};
    for (size_t i = 0; i < count; i++) {
        if (threads[i].live.needs_stop) {
            pool_run_apart(&each.job, true);
            break;
        }
    }
    /* Any that are left had no tracer. */
    for (size_t i = 0; i < count; i++) {
        threads[i].live.stop_failed |= threads[i].live.needs_stop;
        threads[i].live.needs_stop = false;
    }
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
    for (; group->count < process->thread_count; group->count++)
        seize(remote, &process->threads[group->count], &group->holds[group->count], false);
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
    prepare_tracer();
    hold_newcomers(remote, group);
    const bool wants_all = !any_hidden(remote->process);
    for (int round = 0; wants_all && round < MAX_RELISTS && process_add_new_threads(remote, false);
         round++)
        hold_newcomers(remote, group);
    group->action(group, remote);
    for (size_t i = 0; i < group->count; i++) {
        hold_poll(&group->holds[i]);
        remote->process->threads[i].stopped_us += hold_release(&group->holds[i]);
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
            !stop_take_registers(process, thread, &group->holds[i]))
            continue;
        const uint64_t sp = thread->registers.value[process->arch->sp];
        struct range window = remote_stack_window(process, sp, GROUP_COPY, &thread->stack_top);
        /* No stack is that far from its top: this is the heap. */
        if (window.end != thread->stack_top)
            window.end = sp + HELD_COPY;
        remote->tid = thread->tid;
        memory_deinit(&thread->memory);
        remote_copy(remote, window.start, (size_t)(window.end - window.start), &thread->memory);
        copy_generated_code(remote, thread);
        thread->live.stop_failed = false;
    }
}
