#include "analysis/stance.h"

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
        [STANCE_POOLED] = "idle",
        [STANCE_INTERNAL] = "idle",
    };
    return names[stance];
}

static enum stance stance_at(const struct wait *wait, const struct endpoint *endpoint,
                             bool is_event_loop)
{
    if (endpoint->connecting)
        return STANCE_CONNECTING;
    if (endpoint_is_unanswered(endpoint) || endpoint_awaits_room(endpoint) || endpoint->queued)
        return STANCE_QUEUE;
    if (wait_finds_notable(wait, endpoint))
        return STANCE_REPLY;
    if (is_event_loop)
        return STANCE_IDLE;
    return wait->polled_count && endpoint->channel.kind == CHANNEL_NONE ? STANCE_IDLE
                                                                        : STANCE_WAITING;
}

static enum stance stance_on_endpoints(const struct wait *wait)
{
    enum { MOST_POLLED_FOR_ONE_JOB = 3 };
    bool is_event_loop = wait_is_epoll(wait) || wait->polled_count > MOST_POLLED_FOR_ONE_JOB;
    for (size_t i = 0; i < wait->endpoint_count; i++)
        is_event_loop |= wait->endpoints[i].listens;
    enum stance first = STANCE_IDLE;
    for (size_t i = 0; i < wait->endpoint_count; i++) {
        const enum stance stance = stance_at(wait, &wait->endpoints[i], is_event_loop);
        first = stance < first ? stance : first;
    }
    return first;
}

/* A wait on a condition is how native pools idle. A runtime that knows the thread would have
 * labelled it idle, so there it awaits a result. */
static enum stance stance_at_lock(const struct actor *actor)
{
    const enum lock_use use = actor->diagnosis->lock.use;
    if (use == LOCK_HELD)
        return STANCE_LOCK;
    return use == LOCK_JOIN || use == LOCK_AMBIGUOUS || !actor->thread ||
                   *actor->thread->runtime.keyword
               ? STANCE_WAITING
               : STANCE_IDLE;
}

static enum stance stance_in_call(const struct wait *wait)
{
    static const char *const sleeps[] = {"nanosleep", "clock_nanosleep", NULL};
    static const char *const polls[] = {"poll", "ppoll", "select", "_newselect", "pselect", NULL};
    static const char *const idles[] = {
        "accept",  "epoll_", "pause",           "sigsuspend",     "rt_sig", "io_getevents",
        "io_pget", "msgrcv", "mq_timedreceive", "io_uring_enter", NULL};
    static const char *const waits[] = {"restart_syscall", "futex_waitv", "sem", "ipc",
                                        "ioctl",           NULL};
    const char *name = wait->call ? wait->call->name : NULL;
    if (text_starts_with_any(name, sleeps))
        return STANCE_SLEEPING;
    if (text_starts_with_any(name, polls))
        return wait->timed && !wait->polled_count ? STANCE_SLEEPING : STANCE_IDLE;
    if (text_starts_with_any(name, idles))
        return STANCE_IDLE;
    if (!name || wait_kind(wait) == CALL_READ || text_starts_with_any(name, waits))
        return STANCE_WAITING;
    return STANCE_CALL;
}

static enum stance stance_in_wait(const struct actor *actor)
{
    const struct wait *wait = actor->wait;
    if (wait_is_for_lock(wait))
        return stance_at_lock(actor);
    if (wait_is_for_file_lock(wait))
        return STANCE_LOCK;
    if (wait_is_for_child(wait))
        return STANCE_WAITING;
    const char *call = wait->call ? wait->call->name : NULL;
    if (text_equal(call, "connect"))
        return STANCE_CONNECTING;
    if (wait->reason)
        return wait->reason == REASON_PROMPT ? STANCE_PROMPT : STANCE_CALL;
    if (wait->endpoint_count && !text_starts_with(call, "accept"))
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

static enum stance stance_of_thread(const struct actor *actor, bool runs_task)
{
    const struct thread *thread = actor->thread;
    if (thread->fatal_signal)
        return STANCE_CRASHED;
    if (thread->state == 'T' || thread->state == 't' || thread->frozen)
        return STANCE_STOPPED;
    if (thread->state == 'D')
        return STANCE_UNINTERRUPTIBLE;
    /* Only a sleeper can be peeked, so this one fell asleep after its state was read. */
    const bool fell_asleep = thread_has(thread, GIVES_UNBROKEN_SLEEP) && thread->wait.in_call;
    if (thread->state == 'R' && !fell_asleep)
        return STANCE_RUNNING;
    const enum stance stance = stance_in_wait(actor);
    if (!stance_is_notable(stance) && is_between_long_runs(thread))
        return STANCE_BUSY;
    if (runs_task || wait_is_notable(actor->wait) || actor->diagnosis->is_cause ||
        actor->diagnosis->is_waiter)
        return stance;
    if (thread->runtime.is_internal || thread->stack.end == END_KERNEL_ONLY)
        return STANCE_INTERNAL;
    return thread->runtime.is_idle ? STANCE_POOLED : stance;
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

enum stance stance_of(const struct actor *actor, bool runs_task)
{
    return actor->thread ? stance_of_thread(actor, runs_task) : stance_of_task(actor);
}
