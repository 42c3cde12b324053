#include "core/write/threads.h"

#include <inttypes.h>

#include "capture/choice.h"
#include "capture/peek.h"
#include "capture/stop_rules.h"

#define SLEEPER_TIME (5 * MILLISECOND)
#define SLEEPER_POLL_PERIOD (50 * MICROSECOND)

enum { PEEK_ATTEMPTS = 8, MOST_WARNINGS = 20 };

void core_warn_of_thread(struct core_result *result, const struct thread *thread, const char *what)
{
    if (result->warning_count > MOST_WARNINGS)
        return;
    char *text = result->warning_count < MOST_WARNINGS
                     ? text_format("LWP %" PRId32 " %s", thread->tid, what)
                     : text_copy("further warnings about threads are left out");
    *PUSH(result->warnings, result->warning_count) = text;
}

/* The thread is peeked again because its registers must match the stack that is about to be
 * copied. */
static enum peek_result peek_again(struct remote *remote, struct thread *thread)
{
    enum peek_result result = PEEK_RUNNING;
    thread->method = CAPTURE_NONE;
    for (int i = 0; i < PEEK_ATTEMPTS && (result == PEEK_RUNNING || result == PEEK_MOVED); i++)
        result = peek_thread(remote, thread);
    peek_note_result(remote, thread, result);
    if (thread->spared)
        choice_without_stop(remote, thread);
    return result;
}

static const char *why_not_stopped(const struct thread *thread)
{
    if (thread->spared == SPARED_SANDBOXED)
        return "has a seccomp filter that could kill it for a stop (--stop all forces one)";
    if (thread->spared == SPARED_PTRACE_REFUSED)
        return "could not be stopped, since ptrace was refused";
    if (thread->tracer)
        return "is traced by another process";
    if (thread->frozen)
        return "is frozen";
    return thread->state == 'D' ? "is in uninterruptible sleep" : "did not stop";
}

static void add_unstopped(struct core_job *job, struct core_result *result, struct remote *remote,
                          struct thread *thread)
{
    struct proc_stat stat;
    if (thread->stack.end == END_KERNEL_ONLY || !proc_read_stat(remote->task, thread->tid, &stat) ||
        stat.is_exiting)
        return;
    thread->state = stat.state;
    result->some_not_held = true;
    const enum peek_result peek = peek_again(remote, thread);
    if (peek == PEEK_GONE)
        return;
    const bool included = thread_has(thread, GIVES_STACK);
    if (included)
        memory_merge(&job->unheld_stacks, &thread->stack_copy);
    memory_deinit(&thread->stack_copy);
    if (included)
        core_notes_add_thread(job, thread, NULL);
    else
        core_notes_add_absent_thread(job, thread);
    AUTO_FREE char *what = text_format(
        "%s, %s", why_not_stopped(thread),
        thread_has(thread, GIVES_ALL_REGISTERS) ? "so it is included from a perf sample, and ran on"
        : included ? "so it is included from a peek, with only some of its registers"
                   : "and cannot be peeked, so it is left out");
    core_warn_of_thread(result, thread, what);
}

/* A sleep in state D is often only a wait for the disk. Such a thread may yet stop in time, and if
 * not, it must not run on in the middle of the copy. */
void core_hold_sleepers(struct group_hold *group, struct remote *remote)
{
    const struct process *process = remote->process;
    for (size_t i = 0; i < group->count; i++) {
        struct thread *thread = &process->threads[i];
        if (group->holds[i].state == HOLD_NONE && !thread->tracer && !thread->frozen &&
            thread->stack.end != END_KERNEL_ONLY && thread->state != 'Z' &&
            stop_is_still_allowed(remote, thread, false) &&
            hold_seize(&group->holds[i], process->pid, thread->tid))
            hold_interrupt(&group->holds[i]);
    }
    const struct deadline deadline = deadline_after(SLEEPER_TIME);
    for (size_t i = 0; i < group->count; i++)
        while (hold_poll(&group->holds[i]) == HOLD_SEIZED && !deadline_passed(deadline))
            clock_sleep(SLEEPER_POLL_PERIOD);
}

const struct hold *core_add_threads(struct core_job *job, struct core_result *result,
                                    struct group_hold *group, struct remote *remote)
{
    const struct process *process = remote->process;
    const struct hold *held = NULL;
    for (size_t i = 0; i < group->count; i++) {
        struct thread *thread = &process->threads[i];
        struct hold *hold = &group->holds[i];
        struct proc_status status;
        if (process->inner_pid && !thread->inner_tid &&
            proc_read_status(remote->task, thread->tid, &status))
            thread->inner_tid = status.inner_id;
        if (hold_poll(hold) == HOLD_STOPPED && stop_take_registers(remote, thread, hold)) {
            core_notes_add_thread(job, thread, hold);
            held = held ? held : hold;
            if (thread->call_disturbed)
                core_warn_of_thread(result, thread, "had a system call cut short by the stop");
        } else {
            add_unstopped(job, result, remote, thread);
        }
    }
    return held;
}
