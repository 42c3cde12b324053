#include "output/words.h"

#include "output/process_words.h"

const char *finding_label(const struct finding *finding)
{
    static const char *const labels[FINDING_KIND_COUNT] = {
        [FINDING_DEADLOCK] = "Deadlock",     [FINDING_ABANDONED_LOCK] = "Abandoned lock",
        [FINDING_STOPPED] = "Stopped",       [FINDING_UNINTERRUPTIBLE] = "Uninterruptible",
        [FINDING_BLOCKED] = "Blocked",       [FINDING_PROBABLE_DEADLOCK] = "Probable deadlock",
        [FINDING_UNANSWERED] = "Unanswered",
    };
    return labels[finding->kind];
}

static void add_host(struct buffer *out, const struct snapshot *snapshot, const struct actor *actor)
{
    const char *host = snapshot->hosts[actor->process->host].name;
    if (snapshot->host_count > 1 && host)
        buffer_format(out, " on %s", host);
}

static void add_process(struct buffer *out, const struct snapshot *snapshot,
                        const struct actor *actor)
{
    process_in_words(out, snapshot, actor->process);
}

static void add_actor(struct buffer *out, const struct snapshot *snapshot,
                      const struct actor *actor)
{
    if (!actor_is_whole_process(actor)) {
        actor_id_in_words(out, actor);
        if (actor->thread || *actor_name(actor))
            buffer_format(out, " \"%s\"", actor_name(actor));
        buffer_add_text(out, " of ");
    }
    add_process(out, snapshot, actor);
}

/* Counts the causes, the waiters or both, and adds the verb that fits. */
static void add_count(struct buffer *out, const struct finding *finding, bool causes, bool waiters,
                      const char *one, const char *many)
{
    struct headcount count = {0};
    headcount_add(&count, finding->causes, causes ? finding->cause_count : 0);
    headcount_add(&count, finding->waiters, waiters ? finding->waiter_count : 0);
    headcount_in_words(out, &count, "");
    buffer_format(out, " %s", count.threads + count.tasks == 1 ? one : many);
}

void cycle_in_words(struct buffer *out, const struct finding *finding)
{
    if (finding->cause_count == 1)
        buffer_format(out, "a %s waits for itself", actor_noun(finding->causes));
    else
        add_count(out, finding, true, false, "", "wait for each other");
}

static void add_time(struct buffer *out, const char *lead, const struct finding *finding)
{
    if (finding->longest_ms < LONG_WAIT_MS)
        return;
    /* Of waiters that keep no time, only the second that they were watched is known. */
    const struct actor *witness =
        finding->root == ROOT_UNSEEN ? finding->causes : &finding->witness;
    const bool was_only_watched =
        witness->wait && actor_needs_watching(witness) && finding->longest_ms == LONG_WAIT_MS;
    buffer_format(out, "%s%s", lead,
                  was_only_watched                                     ? "at least "
                  : finding->shortest_ms < finding->longest_ms / 4 * 3 ? "up to "
                                                                       : "");
    duration_in_words(out, finding->longest_ms / 1000 * 1000);
}

static void add_awaited_thing(struct buffer *out, const struct snapshot *snapshot,
                              const struct actor *actor)
{
    const struct wait *wait = actor->wait;
    const bool is_lock = wait_is_for_lock(wait) || wait_is_for_file_lock(wait);
    buffer_add_text(out, is_lock || !wait->endpoint_count ? " for " : " for room in ");
    awaited_in_words(out, actor);
    buffer_add_text(out, ", in ");
    add_process(out, snapshot, actor);
}

static void add_blocked(struct buffer *out, const struct snapshot *snapshot,
                        const struct finding *finding)
{
    const bool unseen = finding->root == ROOT_UNSEEN;
    add_count(out, finding, unseen, true, "has waited", "have waited");
    add_time(out, " ", finding);
    if (unseen) {
        add_awaited_thing(out, snapshot, finding->causes);
        return;
    }
    buffer_add_text(out, " for ");
    (finding->root == ROOT_PROCESS ? add_process : add_actor)(out, snapshot, finding->causes);
    if (finding->witness.wait && finding->witness.diagnosis->owner_is_claimed)
        buffer_add_text(out, ", the likely holder");
}

static void add_unanswered(struct buffer *out, const struct snapshot *snapshot,
                           const struct finding *finding)
{
    add_blocked(out, snapshot, finding);
    size_t others = 0;
    for (size_t i = 1; i < finding->cause_count; i++)
        others += finding->causes[i].process != finding->causes[i - 1].process;
    if (others)
        buffer_format(out, " and %zu more", others);
    buffer_add_text(out, finding->connection->unaccepted ? " to accept on " : " to read from ");
    server_address_in_words(out, finding->connection);
}

static void add_stopped(struct buffer *out, const struct snapshot *snapshot,
                        const struct finding *finding)
{
    const struct thread *thread = finding->causes->thread;
    add_process(out, snapshot, finding->causes);
    buffer_add_text(out, finding->longest_ms < LONG_WAIT_MS ? " is " : " has been ");
    if (thread->state == 't' && thread->tracer)
        buffer_format(out, "held by its tracer, process %d,", thread->tracer);
    else
        buffer_add_text(out, thread->frozen         ? "frozen by its cgroup"
                             : thread->state == 't' ? "held by its tracer"
                                                    : "stopped by a signal");
    add_time(out, " for ", finding);
    /* If no time followed the tracer's pid, the comma after it goes too. */
    out->size -= out->data[out->size - 1] == ',';
}

static void add_uninterruptible(struct buffer *out, const struct snapshot *snapshot,
                                const struct finding *finding)
{
    if (finding->cause_count == 1) {
        add_actor(out, snapshot, finding->causes);
        buffer_add_text(out, " has been");
    } else {
        buffer_format(out, "%zu threads", finding->cause_count);
        add_host(out, snapshot, finding->causes);
        buffer_add_text(out, " have been");
    }
    buffer_add_text(out, " in state D");
    add_time(out, " for ", finding);
}

static void add_deadlock(struct buffer *out, const struct snapshot *snapshot,
                         const struct finding *finding)
{
    if (finding->root == ROOT_SIGNAL_HANDLER) {
        add_actor(out, snapshot, finding->causes);
        buffer_add_text(
            out,
            " waits in a signal handler for a lock of the C library, which the signal interrupted");
    } else if (finding->root == ROOT_PROCESS) {
        buffer_add_text(out, "every thread of ");
        add_process(out, snapshot, finding->causes);
        buffer_add_text(out, finding->longest_ms < LONG_WAIT_MS ? " waits" : " has waited");
        add_time(out, " ", finding);
        buffer_add_text(out, ", and none is left to wake the others");
    } else {
        cycle_in_words(out, finding);
        buffer_add_text(out, finding->cause_count == 1 ? ": " : ", among them ");
        add_actor(out, snapshot, finding->causes);
    }
}

static void add_abandoned(struct buffer *out, const struct snapshot *snapshot,
                          const struct finding *finding)
{
    const bool timed = finding->longest_ms >= LONG_WAIT_MS;
    add_count(out, finding, true, false, timed ? "has waited" : "waits",
              timed ? "have waited" : "wait");
    add_time(out, " ", finding);
    add_awaited_thing(out, snapshot, finding->causes);
    buffer_add_text(out, ", but its owner is gone");
}

char *finding_summary(const struct snapshot *snapshot, const struct finding *finding)
{
    static void (*const writers[FINDING_KIND_COUNT])(struct buffer *, const struct snapshot *,
                                                     const struct finding *) = {
        [FINDING_DEADLOCK] = add_deadlock,     [FINDING_ABANDONED_LOCK] = add_abandoned,
        [FINDING_STOPPED] = add_stopped,       [FINDING_UNINTERRUPTIBLE] = add_uninterruptible,
        [FINDING_BLOCKED] = add_blocked,       [FINDING_PROBABLE_DEADLOCK] = add_deadlock,
        [FINDING_UNANSWERED] = add_unanswered,
    };
    struct buffer text = {0};
    writers[finding->kind](&text, snapshot, finding);
    return buffer_take_text(&text);
}

static bool has_unknown_holder(const struct finding *finding)
{
    const enum owner_status status = finding->causes->diagnosis->owner_status;
    return finding->kind == FINDING_BLOCKED && finding->root == ROOT_UNSEEN &&
           (status == OWNER_NOT_RECORDED || status == OWNER_READERS);
}

char *finding_unknowns(const struct finding *finding)
{
    static const struct {
        enum wait_doubt doubt;
        const char *words;
    } doubts[] = {
        {DOUBT_TIMER, "a process has a timer or a handler for SIGALRM, which may end its wait"},
        {DOUBT_SIGNAL,
         "a process handles signals such as SIGHUP or SIGUSR1, and may be waiting for one"},
        {DOUBT_POOL_GROWS, "the pool will start another thread if it is given enough new work"},
        {DOUBT_SOCKET_TIMEOUT, "a socket's timeout could not be read"},
        {DOUBT_STRANGER,
         "a process that was not dumped holds one of the descriptors (--follow adds it)"},
        {DOUBT_UNLISTED,
         "a process whose descriptors could not all be read may hold one of these too"},
        {DOUBT_IN_FLIGHT, "data may be on its way over TCP"},
        {DOUBT_DETECTOR, "the server looks for such cycles itself, and may yet break this one"},
        {DOUBT_CLAIMED, "a likely holder has a release pending, but the lock records no owner"},
    };
    if (has_unknown_holder(finding))
        return text_copy("the holder is unknown");
    if (finding->kind != FINDING_PROBABLE_DEADLOCK &&
        (!finding->doubts || finding->root == ROOT_UNSEEN))
        return NULL;
    if (finding->root == ROOT_SIGNAL_HANDLER)
        return text_copy(
            "the lock records no owner, so another thread may be the one that holds it");
    if (finding->root == ROOT_PROCESS && finding->kind == FINDING_PROBABLE_DEADLOCK)
        return text_copy("these waits record no holder, and a signal handler could still end one");
    struct buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(doubts); i++)
        if (finding->doubts & doubts[i].doubt)
            buffer_format(&text, "%s%s", text.size ? "; " : "", doubts[i].words);
    if (!text.size)
        buffer_add_text(&text, "another thread of these processes is in a wait that may end");
    return buffer_take_text(&text);
}
