#include "capture/peek.h"

#include <errno.h>

#include "base/clock.h"
#include "base/pool.h"
#include "capture/copy_plan.h"
#include "capture/heap_copy.h"
#include "capture/waits.h"
#include "target/stack_window.h"

/* How long a sample waits, in all, for sleepers that the one before it woke. */
#define RESUME_TIME (100 * MILLISECOND)

enum { FIRST_COPY = 32 << 10, THUMB_SVC = 0xdf00 };

static enum peek_result read_line(const struct remote *remote, int32_t tid,
                                  struct syscall_line *line)
{
    if (proc_read_syscall(remote->folder, tid, line))
        return line->running ? PEEK_RUNNING : PEEK_CONFIRMED;
    const bool missing = errno == ENOENT, absent = missing || errno == ESRCH;
    struct proc_stat stat;
    const bool alive = proc_read_stat(remote->folder, tid, &stat) && (absent || !stat.is_exiting);
    live_process(remote->process)->lacks_syscall_files |= alive && !stat.is_exiting && missing;
    return alive ? PEEK_DENIED : PEEK_GONE;
}

/* The kernel shows the syscall line only for a thread that is off its CPU. So if the thread has not
 * been switched in since before the line was read, it has been off its CPU ever since. */
static enum peek_result confirm(const struct remote *remote, struct run_counter *counter)
{
    const uint64_t before = counter->count;
    struct syscall_line line;
    if (counter->from_status && read_line(remote, counter->tid, &line) != PEEK_CONFIRMED)
        return PEEK_MOVED;
    if (!run_counter_read(counter))
        return PEEK_GONE;
    return counter->count == before ? PEEK_CONFIRMED : PEEK_MOVED;
}

static struct registers registers_from_line(struct remote *remote, const struct syscall_line *line)
{
    const struct arch *arch = remote->process->arch;
    struct registers registers = {.pc = arch_wrap(arch, line->pc)};
    register_set(&registers, arch->sp, arch_wrap(arch, line->sp));
    if (line->number < 0)
        return registers;
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        register_set(&registers, arch->syscall_arguments[i], arch_wrap(arch, line->arguments[i]));
    uint8_t before[2];
    if (arch->has_thumb && remote_read(remote, registers.pc - 2, before, 2) == 2 &&
        load_integer(before, 2) == THUMB_SVC)
        registers.pc |= 1;
    return registers;
}

static bool is_write(const struct arch *arch, int64_t number)
{
    const struct syscall *call = arch ? syscall_by_number(arch, number) : NULL;
    return call && (call->kind == CALL_WRITE || call->kind == CALL_WRITE_MANY);
}

/* Returns the top of the stack, or 0 if that is unknown. */
static uint64_t copy_stack(struct remote *remote, const struct thread *thread, uint64_t sp,
                           struct memory *copy)
{
    const uint64_t top = stack_top_of(remote->process, thread->capture.thread_pointer, sp);
    const struct range window = stack_first_window(remote->process, sp, top, FIRST_COPY);
    const uint64_t end = stack_copy_first(&remote->reader, window, copy);
    const struct copy_plan plan = copy_plan_for(remote->process, thread);
    for (size_t i = 0; i < plan.count; i++) {
        const struct range rest = copy_plan_rest(plan.ranges[i], window);
        memory_copy(&remote->reader, rest.start, range_size(rest), copy);
    }
    free(plan.ranges);
    /* Where stacks share a mapping, only the next one's guard page shows where this one ends. */
    return top && end > sp && end < window.end ? end : top;
}

enum peek_result peek_thread(struct remote *remote, struct thread *thread)
{
    const struct process *process = remote->process;
    struct live_thread *live = live_thread(process, thread);
    AUTO_RUN_COUNTER struct run_counter counter = run_counter_open(remote->folder, thread->tid);
    if (!run_counter_read(&counter))
        return PEEK_GONE;
    thread->cpu_ns = max_u64(thread->cpu_ns, counter.cpu_ns);

    struct syscall_line line;
    enum peek_result result = read_line(remote, thread->tid, &line);
    if (result != PEEK_CONFIRMED)
        return result;
    live->seen_writing |= is_write(process->arch, line.number);
    remote->tid = thread->tid;

    const uint64_t sp = process->arch ? arch_wrap(process->arch, line.sp) : 0;
    struct memory copy = {0};
    const uint64_t top = sp ? copy_stack(remote, thread, sp, &copy) : 0;
    AUTO_HEAP_COPY struct heap_copy heap = heap_copy_prepare(process, thread);
    heap_copy_fill(&heap, remote);
    result = confirm(remote, &counter);
    if (result != PEEK_CONFIRMED) {
        memory_deinit(&copy);
        return result;
    }

    /* The rest is read after the check, so that the thread has less time to wake before it. */
    const struct wait wait = wait_from_line(remote, &line);
    wait_clear(&thread->wait);
    thread->wait = wait;
    live->run_count = counter.count;
    live->peeked_at = clock_now();
    struct proc_stat stat;
    /* A helper that the kernel has added to the process shows no registers, on any kernel. */
    if (!line.sp && !line.pc && proc_read_stat(remote->folder, thread->tid, &stat) &&
        !stat.is_exiting)
        thread->capture.obstacle = OBSTACLE_KERNEL_ONLY;
    if (!sp)
        return PEEK_CONFIRMED;
    const struct registers registers = registers_from_line(remote, &line);
    thread_set_captured(thread, CAPTURE_PEEK, &registers);
    thread->capture.stack_copy = copy;
    live->view = NULL;
    thread->capture.stack_top = top;
    heap_copy_keep(&heap, thread);
    /* A thread that read as running has gone to sleep since. */
    if (thread->state == 'R')
        thread->state =
            proc_read_stat(remote->folder, thread->tid, &stat) && stat.state == 'D' ? 'D' : 'S';
    return PEEK_CONFIRMED;
}

enum peek_result peek_repeatedly(struct remote *remote, struct thread *thread, int attempts)
{
    enum peek_result result = PEEK_MOVED;
    while (result == PEEK_MOVED && attempts-- > 0)
        result = peek_thread(remote, thread);
    return result;
}

void peek_note_result(struct remote *remote, struct thread *thread, enum peek_result result)
{
    static const enum obstacle obstacles[] = {
        [PEEK_CONFIRMED] = OBSTACLE_NO_ACCESS, [PEEK_RUNNING] = OBSTACLE_RUNNING,
        [PEEK_MOVED] = OBSTACLE_UNCONFIRMED,   [PEEK_DENIED] = OBSTACLE_NO_ACCESS,
        [PEEK_GONE] = OBSTACLE_EXITED,
    };
    if (result == PEEK_DENIED)
        live_process(remote->process)->cannot_peek = true;
    if (thread_has(thread, GIVES_STACK) || thread->capture.obstacle == OBSTACLE_KERNEL_ONLY)
        return;
    thread->capture.obstacle = obstacles[result];
    if (result == PEEK_RUNNING && thread->state != 'T')
        thread->state = 'R';
}

bool peek_finds_same_wait(struct remote *remote, const struct thread *thread)
{
    enum { ATTEMPTS = 20, COMPARED_ARGUMENTS = 3 };
    AUTO_RUN_COUNTER struct run_counter counter = run_counter_open(remote->folder, thread->tid);
    struct syscall_line line;
    enum peek_result result = PEEK_RUNNING;
    for (int i = 0; i < ATTEMPTS && (result == PEEK_RUNNING || result == PEEK_MOVED); i++) {
        clock_sleep(i ? 100 * MICROSECOND : 0);
        result = run_counter_read(&counter) ? read_line(remote, thread->tid, &line) : PEEK_GONE;
        if (result == PEEK_CONFIRMED)
            result = confirm(remote, &counter);
    }
    if (result != PEEK_CONFIRMED)
        return false;

    struct wait now = wait_from_line(remote, &line);
    const bool same = now.number == thread->wait.number &&
                      memcmp(now.arguments, thread->wait.arguments,
                             COMPARED_ARGUMENTS * sizeof *now.arguments) == 0;
    wait_clear(&now);
    live_thread(remote->process, thread)->run_count = counter.count;
    return same;
}

void peek_await_resumed_sleep(const struct remote *remote, const struct thread *thread)
{
    const struct past_samples *past = &live_thread(remote->process, thread)->past;
    if (!past->run_count_at_stop)
        return;
    const struct deadline give_up = {live_process(remote->process)->options->sample_due +
                                     RESUME_TIME};
    AUTO_RUN_COUNTER struct run_counter counter = run_counter_open(remote->folder, thread->tid);
    struct syscall_line line;
    while (!deadline_passed(give_up) && read_line(remote, thread->tid, &line) == PEEK_RUNNING &&
           run_counter_read(&counter) &&
           counter.count <= past->run_count_at_stop + RUNS_FOR_A_STOP &&
           counter.cpu_ns <= past->cpu_ns + COST_OF_A_STOP_NS) {
        pool_expect_long_wait();
        clock_sleep(100 * MICROSECOND);
    }
}
