#include "capture/threads.h"

#include "base/clock.h"
#include "base/system_calls.h"
#include "capture/fragile.h"
#include "capture/peek.h"
#include "proc/freezer.h"

enum { YOUNG_TICKS = 10 };

/* "[<0>] do_wait+0x5f/0x130" becomes "do_wait+0x5f". */
static char *read_kernel_stack(const struct remote *remote, int32_t tid)
{
    char text[8192];
    struct buffer stack = {0};
    char *rest =
        proc_read(proc_path(remote->folder, tid, "stack"), text, sizeof text) ? text : NULL;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        const char *name = strchr(line, ' ');
        if (name)
            buffer_format(&stack, "%.*s\n", (int)strcspn(name + 1, "/"), name + 1);
    }
    /* The stack file is for CAP_SYS_ADMIN alone; wchan gives its first line of interest. */
    if (!stack.size && proc_read(proc_path(remote->folder, tid, "wchan"), text, sizeof text) &&
        text[0] && text[0] != '0')
        buffer_format(&stack, "%s\n", text);
    return stack.size ? buffer_take_text(&stack) : NULL;
}

/* Returns false if the thread has no user stack to capture. */
static bool identify(struct remote *remote, struct thread *thread)
{
    struct process *process = remote->process;
    const struct capture_options *options = live_process(process)->options;
    struct proc_stat stat;
    if (!proc_read_stat(remote->folder, thread->tid, &stat) || stat.state == 'X') {
        thread->capture.obstacle = OBSTACLE_EXITED;
        return false;
    }
    name_set(thread->name, stat.name, strlen(stat.name));
    thread->state = stat.state;
    thread->cpu_ns = 0;
    thread->cpu_percent = live_thread(process, thread)->last_run.cpu_percent;
    live_thread(process, thread)->first_cpu = stat.cpu;
    const uint64_t ticks = stat.user_ticks + stat.system_ticks;
    live_thread(process, thread)->is_young = ticks < YOUNG_TICKS;
    live_thread(process, thread)->often_in_kernel =
        stat.system_ticks > 1 && stat.system_ticks * 20 >= ticks;
    const bool loading = live_process(process)->loading;
    if (!loading && stat.start_stack &&
        (stat.start_stack != process->space.first_frame ||
         stat.start_code != live_process(process)->start_code))
        live_process(process)->replaced = true;

    struct proc_status status;
    if ((process->inner_pid || stat.state == 't' || process->threads[0].tracer) &&
        proc_read_status(remote->folder, thread->tid, &status)) {
        thread->inner_tid = status.inner_id;
        thread->tracer = status.tracer;
    }
    thread->hidden = (process->named_tid && process->named_tid != thread->tid) ||
                     !thread_filter_accepts(&options->filter, thread);
    if (thread->hidden)
        return false;
    const bool kernel_only = loading || stat.is_kernel_thread || stat.is_kernel_helper;
    if (stat.state != 'Z' && (kernel_only || stat.state == 'D' || options->kernel_stacks ||
                              live_process(process)->memory_stuck))
        text_replace(&thread->kernel_stack, read_kernel_stack(remote, thread->tid));
    if (kernel_only || stat.is_exiting || stat.state == 'Z') {
        thread->capture.obstacle = kernel_only ? OBSTACLE_KERNEL_ONLY : OBSTACLE_EXITED;
        return false;
    }
    return process_has_stacks(process);
}

/* Tells whether a sleeping thread has run on the caller's own CPU well after `moment`. */
static bool sleep_began_here_after(const struct remote *remote, const struct thread *thread,
                                   int64_t moment)
{
    const int64_t well_after = moment + 300 * MICROSECOND;
    if (clock_now() < well_after ||
        live_thread(remote->process, thread)->first_cpu != system_current_cpu())
        return false;
    const struct last_run last = proc_read_last_run(remote->folder, thread->tid);
    const struct last_run clock = proc_read_cpu_clock();
    return last.at && clock.at && (int64_t)(clock.at - last.at) < clock.read_at - well_after;
}

static void peek_once(struct remote *remote, struct thread *thread)
{
    struct live_thread *live = live_thread(remote->process, thread);
    const enum peek_result result = peek_thread(remote, thread);
    peek_note_result(remote, thread, result);
    live->was_running = result == PEEK_RUNNING || result == PEEK_MOVED;
    const int64_t due = live_process(remote->process)->options->sample_due;
    const uint64_t our_cost = live->past.run_count_at_stop ? COST_OF_A_STOP_NS : 0;
    live->kept_us_waiting = due && !live->was_running &&
                            thread->cpu_ns > live->past.cpu_ns + our_cost &&
                            sleep_began_here_after(remote, thread, due);
    /* Where the kernel says nothing about waits, a stop is the only way to any stack. */
    live->sleeps_safely = thread->capture.obstacle == OBSTACLE_NO_ACCESS &&
                          (live_process(remote->process)->lacks_syscall_files ||
                           wchan_is_safe(remote->folder, thread->tid));
    if (thread->capture.obstacle == OBSTACLE_KERNEL_ONLY)
        text_replace(&thread->kernel_stack, read_kernel_stack(remote, thread->tid));
}

void threads_look(struct remote *remote, struct thread *threads, size_t count)
{
    /* Processes are frozen whole, so one ordinary sleeper that is not frozen speaks for the rest.
     */
    bool may_be_frozen = true;
    for (size_t i = 0; i < count; i++) {
        struct thread *thread = &threads[i];
        struct live_thread *live = live_thread(remote->process, thread);
        if (!live->looked_at)
            peek_await_resumed_sleep(remote, thread);
        if (!live->looked_at && !live_process(remote->process)->options->hasty &&
            process_has_stacks(remote->process))
            live->last_run = proc_read_last_run(remote->folder, thread->tid);
        if (!live->looked_at && identify(remote, thread)) {
            peek_once(remote, thread);
            if (may_be_frozen && strchr("SD", thread->state)) {
                thread->frozen = proc_is_frozen(remote->folder, thread->tid);
                may_be_frozen = thread->frozen || thread->state == 'D';
            }
        }
        live->looked_at = true;
    }
}
