#include "output/text.h"

#include <inttypes.h>
#include <signal.h>

#include "base/clock.h"
#include "base/intern.h"
#include "output/admissions.h"

static const char *const state_words[UINT8_MAX + 1] = {
    ['R'] = "running",
    ['S'] = "sleeping",
    ['D'] = "in uninterruptible sleep",
    ['I'] = "idle",
    ['T'] = "stopped by a signal",
    ['t'] = "stopped by its tracer",
};

static void add_thread_state(struct buffer *out, const struct thread *thread)
{
    const struct wait *wait = &thread->wait;
    /* Only a sleeping thread can be peeked, so a peeked thread in state R fell asleep after its
     * state was read. */
    const bool fell_asleep =
        thread->state == 'R' && thread_has(thread, GIVES_UNBROKEN_SLEEP) && wait->in_call;
    const char *state = fell_asleep ? NULL : state_words[(uint8_t)thread->state];
    if (state)
        buffer_add_text(out, state);
    if (!wait->in_call) {
        if (wait_is_for_lock(wait))
            buffer_add_text(out, state ? ", and waiting" : "waiting");
        return;
    }
    buffer_add_text(out, state ? " in " : "in ");
    if (wait->call)
        buffer_add_text(out, wait->call->name);
    else
        buffer_format(out, "system call %" PRId64, wait->number);
}

static void add_task_state(struct buffer *out, const struct actor *actor)
{
    const char *state = actor->group->state ? actor->group->state
                        : actor->task->tid  ? "running"
                                            : "waiting";
    buffer_add_text(out, task_state_preposition(state));
    escape_for_terminal(out, state);
    if (actor->task->tid)
        buffer_format(out, " on LWP %" PRId32, actor->task->tid);
}

/* Adds nothing if even the thread's state is unknown. */
static void add_activity(struct buffer *out, const struct snapshot *snapshot,
                         const struct actor *actor)
{
    if (actor->thread)
        add_thread_state(out, actor->thread);
    else
        add_task_state(out, actor);
    AUTO_FREE char *words = wait_in_words(snapshot, actor);
    if (words) {
        buffer_add_text(out, ": ");
        escape_for_terminal(out, words);
    }
}

void text_activity_lines(struct printer *printer, const struct actor *actors, size_t count,
                         const char *lead)
{
    enum { WAITS_LISTED = 4 };
    struct intern waits = {0};
    size_t counts[WAITS_LISTED] = {0}, others = 0;
    AUTO_BUFFER struct buffer wait = {0};
    for (size_t i = 0; i < count; i++) {
        wait.size = 0;
        add_activity(&wait, printer->snapshot, &actors[i]);
        if (!wait.size)
            continue;
        const size_t index = intern_add(&waits, buffer_span(&wait));
        ++*(index < WAITS_LISTED ? &counts[index] : &others);
    }
    for (size_t i = 0; i < min_size(WAITS_LISTED, waits.count); i++) {
        AUTO_FREE char *some =
            counts[i] < count ? text_format("%s%zu of them ", lead, counts[i]) : NULL;
        text_line(printer, some ? some : lead, WAIT, buffer_text(&waits.items[i]));
    }
    if (others)
        buffer_format(&printer->out, "%s%zu of them in other waits\n", lead, others);
    intern_deinit(&waits);
}

void text_wait_notes(struct printer *printer, struct thread_ref ref)
{
    const struct thread *thread = snapshot_thread(printer->snapshot, ref);
    const struct wait *wait = &thread->wait;
    const bool for_long = thread->asleep_ms >= LONG_WAIT_MS;
    const bool has_timeout = wait->timeout_ms && !wait->lock.wakes_often;
    if (for_long) {
        print(printer, NOTE "asleep for ");
        duration_in_words(&printer->out, thread->asleep_ms / 1000 * 1000);
    }
    if (has_timeout) {
        print(printer, for_long ? ", with " : NOTE "with ");
        print(printer, wait->timeout_is_rest ? "a timeout in " : "a timeout of ");
        /* A timeout that was worked out from a deadline is a little short, by the time that
         * reading it took. Adding 50 ms rounds it to the nearest tenth of a second. */
        duration_in_words(&printer->out, wait->timeout_ms + (wait->timeout_ms > 900 ? 50 : 0));
    }
    if (for_long || has_timeout)
        print(printer, "\n");
    const struct actor actor = snapshot_actor(printer->snapshot, ref);
    if (actor_leads_outside(printer->snapshot, &actor))
        print(printer, NOTE FOLLOW_HINT "\n");
}

static void note_fatal_signal(struct printer *printer, int32_t number)
{
    static const char *const names[] = {
        [SIGQUIT] = "SIGQUIT", [SIGILL] = "SIGILL", [SIGTRAP] = "SIGTRAP", [SIGABRT] = "SIGABRT",
        [SIGBUS] = "SIGBUS",   [SIGFPE] = "SIGFPE", [SIGSEGV] = "SIGSEGV", [SIGXCPU] = "SIGXCPU",
        [SIGXFSZ] = "SIGXFSZ", [SIGSYS] = "SIGSYS",
    };
    AUTO_BUFFER struct buffer line = {0};
    buffer_format(&line, "received fatal signal %d", number);
    if ((uint32_t)number < COUNT_OF(names) && names[number])
        buffer_format(&line, " (%s)", names[number]);
    text_line(printer, NOTE, ALARM, buffer_text(&line));
}

static void note_kernel_stack(struct printer *printer, const char *stack)
{
    AUTO_FREE char *copy = text_copy(stack);
    char *rest = NULL;
    print(printer, NOTE "kernel stack:\n");
    for (const char *line = strtok_r(copy, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        text_line(printer, NOTE NOTE, PLAIN, line);
}

void text_circumstances(struct printer *printer, struct thread_ref ref)
{
    const struct thread *thread = snapshot_thread(printer->snapshot, ref);
    if (thread->fatal_signal)
        note_fatal_signal(printer, thread->fatal_signal);
    if (thread->diagnosis.deadlocked)
        text_line(printer, NOTE, ALARM, "part of a deadlock");
    if (thread->diagnosis.behind_deadlock)
        print(printer, NOTE "stuck behind a deadlock\n");
    if (thread->frozen)
        print(printer, NOTE "frozen by its cgroup\n");
    if (thread->tracer)
        buffer_format(&printer->out, NOTE "traced by process %d\n", thread->tracer);
    text_line(printer, NOTE, PLAIN, spared_in_words(thread));
    if (thread->capture.call_disturbed)
        print(printer, NOTE "stopping this thread interrupted its system call\n");
    const char *kernel_stack = printer_kernel_stack(printer, ref);
    if (kernel_stack)
        note_kernel_stack(printer, kernel_stack);
}

void text_runtime_note(struct printer *printer, const struct runtime_thread *thread)
{
    if (!*thread->title || (!thread->name && !thread->holds_global_lock))
        return;
    print(printer, NOTE);
    escape_for_terminal(&printer->out, thread->title);
    print(printer, thread->name ? " thread " : " thread");
    if (thread->name)
        escape_quoted(&printer->out, thread->name);
    print(printer, thread->holds_global_lock ? ", holds " : "");
    escape_for_terminal(&printer->out, thread->holds_global_lock ? thread->global_lock : "");
    print(printer, "\n");
}

void text_sample_note(struct printer *printer, struct thread_ref ref)
{
    const struct thread *thread = snapshot_thread(printer->snapshot, ref);
    const struct history *history = printer_history(printer, ref);
    struct buffer *out = &printer->out;
    if (history->never_moved)
        buffer_format(out, NOTE "never moved in %" PRIu64 " samples", history->samples);
    else
        buffer_format(out, NOTE "here in %" PRIu64 " of %" PRIu64 " samples", thread_weight(thread),
                      history->samples);
    if (history->cpu_ns)
        buffer_format(out, "; the thread used %.2f ms of CPU\n",
                      (double)history->cpu_ns / (double)MILLISECOND);
    else
        print(printer, thread->cpu_ns ? "; the thread used no CPU\n" : "\n");
}
