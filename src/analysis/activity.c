#include "analysis/activity.h"

/* What the frames show, from the innermost up to the first of the program's own. */
struct reading {
    enum code_purpose purpose; /* the outermost */
    bool has_own, has_dependency, has_runtime;
    bool
        has_language; /* a frame of a language's standard library, or an own one in that language */
};

static struct reading read_frames(const struct backtrace *backtrace)
{
    struct reading seen = {0};
    for (size_t i = 0; i < backtrace->count && !seen.has_own; i++) {
        const struct named_frame *named = &backtrace->frames[i];
        /* A program's entry point is the outermost frame of its main thread, whoever runs there. */
        const bool is_entry = i && i + 1 == backtrace->count && !named->place->function;
        if (named->place->purpose)
            seen.purpose = (enum code_purpose)named->place->purpose;
        seen.has_own = named->origin == ORIGIN_OWN && !is_entry;
        seen.has_dependency |= named->origin == ORIGIN_DEPENDENCY;
        seen.has_runtime |= named->origin == ORIGIN_RUNTIME;
        seen.has_language |= *named->place->runtime && named->origin != ORIGIN_RUNTIME;
    }
    return seen;
}

static bool was_runtime_read(const struct process *process)
{
    for (size_t i = 0; !process->tasks.count && i < process->thread_count; i++)
        if (process->threads[i].stack.place_count)
            return true;
    return process->tasks.count > 0;
}

/* The lack of own frames means something only if no frame is missing. */
static bool has_no_own_code(const struct actor *actor, const struct reading *seen)
{
    const struct stack *stack = actor->thread ? &actor->thread->stack : &actor->group->stack;
    return !seen->has_own && stack->end == END_OUTERMOST &&
           (!seen->has_runtime || was_runtime_read(actor->process));
}

static bool is_internal(const struct actor *actor, const struct reading *seen)
{
    if (actor->thread ? actor->thread->runtime.is_internal : actor->group->urgency == TASK_INTERNAL)
        return true;
    if (seen->purpose == PURPOSE_HOUSEKEEPING)
        return !seen->has_own;
    return actor->thread && !actor->thread->runtime.holds_global_lock && seen->has_runtime &&
           !seen->has_language && !seen->has_dependency && has_no_own_code(actor, seen);
}

bool actor_is_internal(const struct actor *actor, const struct backtrace *backtrace)
{
    const struct reading seen = read_frames(backtrace);
    return is_internal(actor, &seen);
}

static bool call_is(const struct wait *wait, const char *const *starts)
{
    return wait->in_call && wait->call && text_starts_with_any(wait->call->name, starts);
}

/* One who polls only connections and pipes waits for a reply. */
static bool polls_for_events(const struct wait *wait)
{
    bool talks = false;
    for (size_t i = 0; i < wait->endpoint_count; i++) {
        if (wait->endpoints[i].listens)
            return true;
        talks |= wait->endpoints[i].channel.kind != CHANNEL_NONE;
    }
    return wait->examined && !talks && wait->polled_count > 1;
}

/* A server's only thread has a client, and watches no socket. So it is in the middle of a request.
 */
static bool keeps_client_waiting(const struct actor *actor)
{
    const struct wait *wait = actor->wait;
    bool keeps = wait_is_epoll(wait) && wait->endpoint_count &&
                 wait->endpoint_count == wait->polled_count && actor->process->thread_count == 1 &&
                 actor->process->descriptors.accepted;
    for (size_t i = 0; keeps && i < wait->endpoint_count; i++)
        keeps = wait->endpoints[i].channel.kind != CHANNEL_SOCKET;
    return keeps;
}

static bool wait_is_for_work(const struct actor *actor, const struct reading *seen)
{
    static const char *const serving[] = {"accept",     "epoll_",          "pause",
                                          "sigsuspend", "rt_sigsuspend",   "rt_sigtimedwait",
                                          "msgrcv",     "mq_timedreceive", NULL};
    static const char *const polling[] = {"poll", "ppoll", "select", "_newselect", "pselect", NULL};
    static const char *const sleeping[] = {"nanosleep", "clock_nanosleep", "restart_syscall",
                                           "futex", NULL};
    const struct wait *wait = actor->wait;
    if (call_is(wait, serving) || wait->lock.kind.use == LOCK_JOIN)
        return !keeps_client_waiting(actor);
    if (call_is(wait, polling))
        return polls_for_events(wait) || (!wait->endpoint_count && has_no_own_code(actor, seen));
    /* Native pools wait on conditions and semaphores. A language builds all its waits on those. */
    if (wait->lock.kind.use == LOCK_SIGNAL && seen->has_own && !seen->has_runtime &&
        !seen->has_language && !seen->has_dependency)
        return true;
    return call_is(wait, sleeping) && has_no_own_code(actor, seen);
}

static bool is_asleep_without_lock(const struct actor *actor)
{
    if (actor->wait && lock_has_holder(&actor->wait->lock.kind))
        return false;
    if (!actor->thread)
        return actor->group->urgency != TASK_ACTIVE && actor->group->urgency != TASK_WAITS_FOR_LOCK;
    /* A core records no state. */
    return !actor->thread->frozen && !actor->thread->fatal_signal &&
           (actor->thread->state == 'S' || (!actor->thread->state && actor->thread->wait.in_call));
}

static bool reads_from_client(const struct wait *wait)
{
    return wait && wait->endpoint_count == 1 && wait->endpoints->is_tcp &&
           !wait->endpoints->is_client;
}

bool actor_is_idle(const struct actor *actor, const struct backtrace *backtrace)
{
    if (actor->thread && actor->thread->runtime.is_idle)
        return true;
    if (!is_asleep_without_lock(actor))
        return false;
    const struct reading seen = read_frames(backtrace);
    if (seen.purpose == PURPOSE_TAKES_WORK)
        return !seen.has_dependency || !seen.has_own;
    if (seen.purpose == PURPOSE_RECEIVES)
        return reads_from_client(actor->wait) || has_no_own_code(actor, &seen);
    if (seen.purpose)
        return seen.purpose != PURPOSE_AWAITS;
    if (is_internal(actor, &seen))
        return true;
    return actor->thread ? wait_is_for_work(actor, &seen) : has_no_own_code(actor, &seen);
}
