#include "capture/threads.h"

#include <unistd.h>

#include "base/pool.h"
#include "capture/peek.h"
#include "capture/stop.h"

#define WATCH_PAUSE (40 * MICROSECOND)
#define SHORT_WATCH MILLISECOND
#define KERNEL_WATCH (2 * MILLISECOND)
#define LONGEST_WATCH (40 * MILLISECOND)
/* A stop would probably lose some of such a thread's data. */
#define WRITER_WATCH (250 * MILLISECOND)
enum { PEEKS_PER_VISIT = 4, YOUNG_TICKS = 10 };

/* "[<0>] do_wait+0x5f/0x130" becomes "do_wait+0x5f". */
static char *read_kernel_stack(const struct remote *remote, int32_t tid)
{
    char text[8192];
    struct buffer stack = {0};
    char *rest = proc_read(proc_path(remote->task, tid, "stack"), text, sizeof text) ? text : NULL;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        const char *name = strchr(line, ' ');
        if (name)
            buffer_format(&stack, "%.*s\n", (int)strcspn(name + 1, "/"), name + 1);
    }
    /* The stack file is for CAP_SYS_ADMIN alone; wchan gives its first line of interest. */
    if (!stack.size && proc_read(proc_path(remote->task, tid, "wchan"), text, sizeof text) &&
        text[0] && text[0] != '0')
        buffer_format(&stack, "%s\n", text);
    return stack.size ? buffer_take_text(&stack) : NULL;
}

static bool is_frozen(const struct remote *remote, int32_t tid)
{
    return proc_sleeps_in(
        remote->task, tid,
        (const char *const[]){"do_freezer_trap", "get_signal", "__refrigerator", NULL});
}

/* For when the syscall file is closed to us, as it is with CAP_SYS_PTRACE alone. */
static bool sleeps_in_restartable_call(const struct remote *remote, int32_t tid)
{
    static const char *const places[] = {"futex_",
                                         "__futex_wait",
                                         "hrtimer_nanosleep",
                                         "do_nanosleep",
                                         "do_wait",
                                         "pipe_read",
                                         "anon_pipe_read",
                                         "do_select",
                                         "do_sys_poll",
                                         "poll_schedule_timeout",
                                         "sigsuspend",
                                         "__do_sys_pause",
                                         "__x64_sys_pause",
                                         "__ia32_sys_pause",
                                         "locks_lock_inode_wait",
                                         NULL};
    return proc_sleeps_in(remote->task, tid, places);
}

/* Returns false if the thread has no user stack to capture. */
static bool identify(struct remote *remote, struct thread *thread,
                     const struct capture_options *options)
{
    struct process *process = remote->process;
    struct proc_stat stat;
    if (!proc_read_stat(remote->task, thread->tid, &stat) || stat.state == 'X') {
        thread->stack.end = END_EXITED;
        return false;
    }
    name_set(thread->name, stat.name, strlen(stat.name));
    thread->state = stat.state;
    thread->cpu_ns = 0;
    const uint64_t ticks = stat.user_ticks + stat.system_ticks;
    thread->live.mostly_in_kernel = ticks < YOUNG_TICKS || stat.system_ticks * 20 >= ticks;
    if (stat.start_stack && (stat.start_stack != process->live.start_stack ||
                             stat.start_code != process->live.start_code))
        process->live.replaced = true;

    struct proc_status status;
    if ((process->inner_pid || stat.state == 't' || process->threads[0].tracer) &&
        proc_read_status(remote->task, thread->tid, &status)) {
        thread->inner_tid = status.inner_id;
        thread->tracer = status.tracer;
    }
    thread->hidden = (process->live.only_tid && process->live.only_tid != thread->tid) ||
                     !thread_filter_accepts(&options->filter, thread);
    if (thread->hidden)
        return false;
    const bool kernel_only = stat.is_kernel_thread || stat.is_kernel_helper;
    if (stat.state != 'Z' &&
        (kernel_only || stat.state == 'D' || options->kernel_stacks || process->live.memory_stuck))
        text_replace(&thread->kernel_stack, read_kernel_stack(remote, thread->tid));
    if (kernel_only || stat.is_exiting || stat.state == 'Z') {
        thread->stack.end = kernel_only ? END_KERNEL_ONLY : END_EXITED;
        return false;
    }
    return process_has_stacks(process);
}

static void record(struct remote *remote, struct thread *thread, enum peek_result result)
{
    static const enum stack_end ends[] = {
        [PEEK_CONFIRMED] = END_NO_ACCESS, /* unless it has a source */
        [PEEK_RUNNING] = END_RUNNING,     [PEEK_MOVED] = END_UNCONFIRMED,
        [PEEK_DENIED] = END_NO_ACCESS,    [PEEK_GONE] = END_EXITED,
    };
    if (thread->source == SOURCE_NONE)
        thread->stack.end = ends[result];
    else
        thread->stack.end = END_NOT_UNWOUND;
    thread->live.needs_unwinding = thread->source != SOURCE_NONE;
    if (result == PEEK_DENIED)
        remote->process->live.cannot_peek = true;
    if (result == PEEK_RUNNING && thread->source == SOURCE_NONE && thread->state != 'T')
        thread->state = 'R';
}

struct watch {
    bool active;
    bool sleeps; /* it has been seen to give up its CPU */
    uint64_t switches, cpu_ns;
};

static uint64_t voluntary_switches(const struct remote *remote, const struct thread *thread)
{
    struct proc_status status;
    return proc_read_status(remote->task, thread->tid, &status) ? status.voluntary_switches : 0;
}

/* A thread that only waits for a CPU may well be inside a large write, so time alone is no test. */
static bool seen_enough(const struct remote *remote, const struct thread *thread,
                        struct watch *watch, int64_t elapsed)
{
    if (thread->live.seen_writing)
        return elapsed >= WRITER_WATCH;
    if (elapsed >= LONGEST_WATCH)
        return true;
    if (!thread->live.mostly_in_kernel)
        return elapsed >= SHORT_WATCH;
    if (watch->sleeps || elapsed < KERNEL_WATCH ||
        (thread->cpu_ns && thread->cpu_ns - watch->cpu_ns < (uint64_t)MILLISECOND))
        return false;
    watch->sleeps = voluntary_switches(remote, thread) != watch->switches;
    return !watch->sleeps;
}

static void visit(struct remote *remote, struct thread *thread, struct watch *watch,
                  int64_t elapsed, const struct capture_options *options)
{
    enum peek_result result = PEEK_MOVED;
    for (int i = 0; i < PEEKS_PER_VISIT && result == PEEK_MOVED; i++) {
        result = peek_thread(remote, thread);
        watch->sleeps |= result == PEEK_MOVED;
    }
    record(remote, thread, result);
    if (result == PEEK_RUNNING || result == PEEK_MOVED) {
        watch->active = !seen_enough(remote, thread, watch, elapsed);
        return;
    }
    watch->active = false;
    /* A profile must not show a busy thread only in its naps. */
    thread->live.needs_stop =
        options->habits && result == PEEK_CONFIRMED && !wait_is_fragile(&thread->wait);
}

static bool is_running(const struct thread *thread)
{
    return thread->source == SOURCE_NONE &&
           (thread->stack.end == END_RUNNING || thread->stack.end == END_UNCONFIRMED);
}

/* Tries for a while to catch the running threads asleep, which costs them nothing. */
static void watch_running(struct remote *remote, struct thread *threads, size_t count,
                          const struct capture_options *options)
{
    AUTO_FREE struct watch *watches = ALLOCATE(struct watch, count);
    size_t active = 0;
    for (size_t i = 0; i < count; i++) {
        if (is_running(&threads[i]) && !threads[i].live.stop_failed &&
            !threads[i].live.needs_stop) {
            watches[i] = (struct watch){true, false, voluntary_switches(remote, &threads[i]),
                                        threads[i].cpu_ns};
            active++;
        }
    }
    for (const int64_t start = clock_now(); active;) {
        clock_sleep(WATCH_PAUSE);
        active = 0;
        for (size_t i = 0; i < count; i++) {
            if (watches[i].active)
                visit(remote, &threads[i], &watches[i], clock_now() - start, options);
            active += watches[i].active;
        }
    }
}

static bool wants_stop(const struct remote *remote, const struct thread *thread,
                       const struct capture_options *options)
{
    if (!thread_can_be_stopped(thread) || thread->source == SOURCE_STOP || !remote->process->arch)
        return false;
    if (options->stop == STOP_EACH || thread->live.needs_stop || is_running(thread))
        return true;
    if (thread->source == SOURCE_NONE)
        return thread->state != 'S' || sleeps_in_restartable_call(remote, thread->tid);
    return options->all_registers && (thread->state == 'T' || !wait_is_fragile(&thread->wait));
}

void threads_capture(struct remote *remote, struct thread *threads, size_t count,
                     const struct capture_options *options)
{
    /* The freezer takes whole processes, so one thread that is not frozen speaks for the rest. */
    bool may_be_frozen = true;
    for (size_t i = 0; i < count; i++) {
        struct thread *thread = &threads[i];
        if (!thread->live.looked_at && identify(remote, thread, options)) {
            record(remote, thread, peek_thread(remote, thread));
            thread->live.needs_stop =
                options->habits && habits_allow_prompt_stop(options->habits, thread);
            if (may_be_frozen && strchr("SD", thread->state)) {
                thread->frozen = is_frozen(remote, thread->tid);
                may_be_frozen = thread->frozen || thread->state == 'D';
            }
        }
        thread->live.looked_at = true;
    }
    if (!process_has_stacks(remote->process) || options->stop == STOP_ALL)
        return;
    if (options->stop != STOP_EACH)
        watch_running(remote, threads, count, options);
    if (options->stop == STOP_NEVER || options->leave_stops_to_caller)
        return;
    for (size_t i = 0; i < count; i++)
        threads[i].live.needs_stop = wants_stop(remote, &threads[i], options);
    stop_each(remote, threads, count, options->stop == STOP_AUTO);
}
