#include "analysis/stance.h"

#include "analysis/activity.h"
#include "base/clock.h"

const char *stance_name(enum stance stance)
{
    static const char *const names[STANCE_COUNT] = {
        [STANCE_CRASHED] = "crashed",
        [STANCE_STOPPED] = "stopped",
        [STANCE_RUNNING] = "running",
        [STANCE_UNINTERRUPTIBLE] = "uninterruptible",
        [STANCE_CONNECTING] = "connecting",
        [STANCE_LOCK] = "lock",
        [STANCE_QUEUE] = "queue",
        [STANCE_REPLY] = "reply",
        [STANCE_PROMPT] = "prompt",
        [STANCE_CALL] = "call",
        [STANCE_BUSY] = "busy",
        [STANCE_WAITING] = "waiting",
        [STANCE_SLEEPING] = "sleeping",
        [STANCE_UNKNOWN] = "unknown",
        [STANCE_IDLE] = "idle",
        [STANCE_INTERNAL] = "idle",
    };
    return names[stance];
}

static enum stance stance_at(const struct wait *wait, const struct endpoint *endpoint)
{
    if (!wait_finds_notable(wait, endpoint))
        return STANCE_WAITING;
    if (endpoint->connecting)
        return STANCE_CONNECTING;
    return endpoint_is_unanswered(endpoint) || endpoint_awaits_room(endpoint) || endpoint->queued
               ? STANCE_QUEUE
               : STANCE_REPLY;
}

static enum stance stance_on_endpoints(const struct wait *wait)
{
    enum stance first = STANCE_WAITING;
    for (size_t i = 0; i < wait->endpoint_count; i++) {
        const enum stance stance = stance_at(wait, &wait->endpoints[i]);
        first = stance < first ? stance : first;
    }
    return first;
}

static enum stance stance_in_call(const struct wait *wait)
{
    static const char *const sleeps[] = {"nanosleep", "clock_nanosleep", NULL};
    static const char *const polls[] = {"poll", "ppoll", "select", "_newselect", "pselect", NULL};
    static const char *const other_waits[] = {"accept",          "epoll_", "io_",    "ioctl", "ipc",
                                              "mq_timedreceive", "msgrcv", "rt_sig", "sem",   NULL};
    const char *name = wait->call ? wait->call->name : NULL;
    if (text_starts_with_any(name, sleeps) ||
        (text_starts_with_any(name, polls) && wait->timed && !wait->polled_count))
        return STANCE_SLEEPING;
    const bool is_meant_to_wait =
        !name || wait_kind(wait) == CALL_READ ||
        (wait_kind(wait) == CALL_RESTARTS && !text_equal(name, "msgsnd")) ||
        text_starts_with_any(name, other_waits);
    return is_meant_to_wait ? STANCE_WAITING : STANCE_CALL;
}

static enum stance stance_in_wait(const struct actor *actor)
{
    const struct wait *wait = actor->wait;
    if (wait_is_for_lock(wait))
        return lock_has_holder(&actor->diagnosis->lock) ? STANCE_LOCK : STANCE_WAITING;
    if (wait_is_for_file_lock(wait))
        return STANCE_LOCK;
    if (wait_is_for_child(wait))
        return STANCE_WAITING;
    if (wait->call && text_equal(wait->call->name, "connect"))
        return STANCE_CONNECTING;
    if (wait->reason)
        return wait->reason == REASON_PROMPT ? STANCE_PROMPT : STANCE_CALL;
    if (wait->endpoint_count)
        return stance_on_endpoints(wait);
    return wait->in_call ? stance_in_call(wait) : STANCE_UNKNOWN;
}

/* A thread that has only just begun has a high average too, so its total must be large as well. */
static bool is_between_long_runs(const struct thread *thread)
{
    enum { LEAST_PERCENT = 25, LONGEST_PAUSE_MS = 20, LEAST_TOTAL_MS = 500 };
    return thread->cpu_percent >= LEAST_PERCENT && thread->sleep_known &&
           thread->asleep_ms < LONGEST_PAUSE_MS &&
           thread->cpu_ns >= LEAST_TOTAL_MS * (uint64_t)MILLISECOND;
}

/* Only a sleeper can be peeked, so a peeked thread in state R fell asleep after that was read. */
bool thread_is_running(const struct thread *thread)
{
    return thread->state == 'R' &&
           !(thread_has(thread, GIVES_UNBROKEN_SLEEP) && thread->wait.in_call);
}

static enum stance stance_of_thread(const struct actor *actor)
{
    const struct thread *thread = actor->thread;
    if (thread->fatal_signal)
        return STANCE_CRASHED;
    if (thread->state == 'T' || thread->state == 't' || thread->frozen)
        return STANCE_STOPPED;
    if (thread->state == 'D')
        return STANCE_UNINTERRUPTIBLE;
    if (thread_is_running(thread))
        return STANCE_RUNNING;
    if (thread->stack.end == END_KERNEL_ONLY)
        return STANCE_INTERNAL;
    const enum stance stance = stance_in_wait(actor);
    return !stance_is_notable(stance) && is_between_long_runs(thread) ? STANCE_BUSY : stance;
}

static enum stance stance_of_task(const struct actor *actor)
{
    static const enum stance by_urgency[TASK_URGENCY_COUNT] = {
        [TASK_WAITS_FOR_LOCK] = STANCE_LOCK, [TASK_WAITS_FOR_TASK] = STANCE_WAITING,
        [TASK_ACTIVE] = STANCE_RUNNING,      [TASK_IDLE] = STANCE_SLEEPING,
        [TASK_INTERNAL] = STANCE_INTERNAL,
    };
    const enum stance labelled = by_urgency[actor->group->urgency];
    const enum stance waits = stance_in_wait(actor);
    return labelled == STANCE_INTERNAL || labelled == STANCE_LOCK || waits == STANCE_UNKNOWN
               ? labelled
               : waits;
}

enum stance stance_of(const struct actor *actor, const struct backtrace *backtrace)
{
    const enum stance stance = actor->thread ? stance_of_thread(actor) : stance_of_task(actor);
    const bool is_in_finding = actor->diagnosis->is_cause || actor->diagnosis->is_waiter;
    /* The workers of some pools queue at a lock for their turn to wait for work. */
    const bool may_idle = !stance_is_notable(stance) || stance == STANCE_LOCK;
    if (!may_idle || is_in_finding || stance == STANCE_INTERNAL)
        return stance;
    if (actor_is_internal(actor, backtrace))
        return STANCE_INTERNAL;
    return actor_is_idle(actor, backtrace) ? STANCE_IDLE : stance;
}
