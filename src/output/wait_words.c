#include "output/words.h"

#include <inttypes.h>

enum { PEERS_NAMED = 4 };

static const char *const reason_words[REASON_COUNT] = {
    [REASON_NONE] = "",
    [REASON_PROMPT] = "an answer to a prompt on ",
    [REASON_FIFO] = "the other end of the FIFO ",
    [REASON_FIFO_READER] = "a reader of the FIFO ",
    [REASON_FIFO_WRITER] = "a writer of the FIFO ",
};

void duration_in_words(struct buffer *out, uint64_t milliseconds)
{
    const uint64_t seconds = milliseconds / 1000, minutes = seconds / 60, hours = minutes / 60;
    if (hours >= 24)
        buffer_format(out, "%" PRIu64 "d %" PRIu64 "h", hours / 24, hours % 24);
    else if (hours)
        buffer_format(out, "%" PRIu64 "h %" PRIu64 "m", hours, minutes % 60);
    else if (minutes)
        buffer_format(out, "%" PRIu64 "m %" PRIu64 "s", minutes, seconds % 60);
    else if (seconds && milliseconds % 1000 >= 100)
        buffer_format(out, "%" PRIu64 ".%" PRIu64 "s", seconds, milliseconds % 1000 / 100);
    else
        buffer_format(out, "%" PRIu64 "%s", seconds ? seconds : milliseconds,
                      seconds || !milliseconds ? "s" : "ms");
}

bool actor_leads_outside(const struct snapshot *snapshot, const struct actor *actor)
{
    return actor->diagnosis->leads_outside && actor->wait->examined &&
           !snapshot->hosts[actor->process->host].has_all_awaited;
}

/* Some locks of the C and C++ libraries have symbols that mean nothing to their users. */
static bool add_plain_name(struct buffer *out, const struct lock_kind *kind, const char *symbol)
{
    static const char guard[] = "guard variable for ";
    if (text_starts_with(symbol, "_rtld_") || text_starts_with(symbol, "_dl_load_"))
        buffer_add_text(out, "the dynamic loader's lock");
    else if (lock_has_holder(kind) && text_starts_with(symbol, guard))
        buffer_format(out, "the initialisation of static %s", symbol + strlen(guard));
    else if (text_equal(symbol, "main_arena"))
        buffer_add_text(out, "malloc's lock main_arena");
    else if (text_starts_with(symbol, "_IO_stdfile_") &&
             strchr("012", symbol[strlen("_IO_stdfile_")]))
        buffer_format(out, "the stdio lock of %s",
                      strstr(symbol, "_0_")   ? "stdin"
                      : strstr(symbol, "_1_") ? "stdout"
                                              : "stderr");
    else
        return false;
    return true;
}

static void add_lock(struct buffer *out, const struct actor *actor)
{
    const struct lock_kind *kind = &actor->diagnosis->lock;
    const char *symbol = actor->diagnosis->lock_symbol;
    if (add_plain_name(out, kind, symbol))
        return;
    buffer_add_text(out, lock_is_known(kind) ? kind->name : "lock or condition");
    if (kind->is_global)
        return;
    /* The start of an object that spans several words may not be known. */
    const bool inside = kind->spans_words;
    const uint64_t address = kind->use ? actor->wait->lock.address : actor->wait->arguments[0];
    if (symbol && inside)
        buffer_format(out, " in %.*s", (int)strcspn(symbol, "+"), symbol);
    else if (symbol)
        buffer_format(out, " %s", symbol);
    else
        buffer_format(out, " %s 0x%" PRIx64,
                      inside && address == actor->wait->arguments[0] ? "around" : "at", address);
}

static void add_owner(struct buffer *out, const struct actor *actor)
{
    const struct diagnosis *diagnosis = actor->diagnosis;
    const struct lock *lock = &actor->wait->lock;
    const enum owner_status status = diagnosis->owner_status;
    if (status == OWNER_MAY_HAVE_FORKED) {
        buffer_format(out, "LWP %d from before a fork, which may live on as the main thread",
                      diagnosis->owner_tid);
    } else if (diagnosis->owner.process) {
        actor_id_in_words(out, &diagnosis->owner);
        if (diagnosis->owner.process != actor->process)
            buffer_format(out, " of process %d%s", diagnosis->owner.process->pid,
                          status == OWNER_BEFORE_FORK ? ", which was left behind by a fork" : "");
        else if (actor_equal(&diagnosis->owner, actor))
            buffer_add_text(out, " (itself)");
    } else if (lock->holder == HOLDER_TASK) {
        buffer_format(out, "task %" PRIu64 ", which is not among the tasks dumped",
                      lock->owner_task);
    } else {
        buffer_format(out, "LWP %d%s, which %s", diagnosis->owner_tid,
                      actor->process->inner_pid ? " of its namespace" : "",
                      status == OWNER_EXITED ? "has exited, or was left behind by a fork"
                                             : "is not among the threads dumped");
    }
}

static void add_pool(struct buffer *out, const struct actor *actor)
{
    const struct lock_pool *pool = &actor->wait->lock.pool;
    buffer_format(out, ", queued for %s pool of %" PRIu32 " thread%s",
                  actor->thread && actor->thread->runtime.pool == pool->id ? "its own" : "a",
                  pool->size, pool->size == 1 ? "" : "s");
}

static void add_lock_wait(struct buffer *out, const struct actor *actor)
{
    static const char *const without_owner[] = {
        [OWNER_NOT_JUDGED] = "",
        [OWNER_NOT_RECORDED] = ", owner not recorded",
        [OWNER_CHANGING] = ", owner not recorded at that moment",
        [OWNER_READERS] = ", held by readers, which are not recorded",
    };
    const struct diagnosis *diagnosis = actor->diagnosis;
    const bool has_owner = diagnosis->owner_status >= OWNER_FOUND;
    if (diagnosis->lock.use == LOCK_JOIN) {
        buffer_add_text(out, has_owner ? "joining " : "joining a thread");
    } else if (diagnosis->lock.use == LOCK_FUTURE || diagnosis->owner_status == OWNER_POOL) {
        add_lock(out, actor);
        buffer_add_text(out, has_owner ? ", run by " : "");
        if (diagnosis->owner_status == OWNER_POOL)
            add_pool(out, actor);
    } else {
        add_lock(out, actor);
        if (has_owner || diagnosis->lock.use != LOCK_SIGNAL)
            buffer_add_text(out, !has_owner ? without_owner[diagnosis->owner_status]
                                 : actor->wait->lock.owner_is_ahead ? ", queued behind "
                                 : diagnosis->owner_is_claimed      ? ", likely held by "
                                                                    : ", held by ");
    }
    if (has_owner)
        add_owner(out, actor);
    if (has_owner && actor->wait->lock.other_holders)
        buffer_format(out, " and %" PRIu32 " more", actor->wait->lock.other_holders);
    /* A timeout whose length is known has a note of its own. */
    if (wait_lock_is_timed(actor->wait) &&
        (!actor->wait->timeout_ms || actor->wait->lock.wakes_often))
        buffer_add_text(out, ", with a timeout");
}

static void add_peers(struct buffer *out, const struct snapshot *snapshot,
                      const struct actor *actor, const char *lead)
{
    const struct diagnosis *diagnosis = actor->diagnosis;
    if (!diagnosis->peer_count)
        return;
    buffer_format(out, "%s%s ", lead, diagnosis->peer_count == 1 ? "process" : "processes");
    for (size_t i = 0; i < min_size(PEERS_NAMED, diagnosis->peer_count); i++) {
        const struct process *peer = &snapshot->processes[diagnosis->peers[i]];
        buffer_format(out, "%s%d \"%s\"%s", i ? ", " : "", peer->pid, peer->name,
                      diagnosis->peers[i] == actor->ref.process ? " (itself)" : "");
    }
    if (diagnosis->peer_count > PEERS_NAMED)
        buffer_add_text(out, " and more");
}

static void add_child_wait(struct buffer *out, const struct snapshot *snapshot,
                           const struct actor *actor)
{
    const int32_t wanted = wait_awaited_child(actor->wait);
    if (wanted <= 0)
        buffer_add_text(out, wanted ? "any child" : "a child");
    else if (!actor->diagnosis->peer_count)
        buffer_format(out, "child process %d%s", wanted,
                      actor->process->inner_pid ? " of its namespace" : "");
    add_peers(out, snapshot, actor, wanted > 0 ? "child " : ", such as ");
}

void awaited_in_words(struct buffer *out, const struct actor *actor)
{
    const struct wait *wait = actor->wait;
    const char *object = wait->object;
    for (size_t i = wait->polled_count ? wait->endpoint_count : 0; i-- > 0;)
        object = wait->endpoints[i].channel.writes ? wait->endpoints[i].object : object;
    if (wait_is_for_lock(wait))
        add_lock(out, actor);
    else
        buffer_format(out, "%s%s", wait_is_for_file_lock(wait) ? "a lock on " : "",
                      object ? object : "a descriptor");
}

static void add_object_wait(struct buffer *out, const struct snapshot *snapshot,
                            const struct actor *actor)
{
    const struct wait *wait = actor->wait;
    const bool is_lock = wait_is_for_file_lock(wait);
    if (is_lock)
        buffer_add_text(out, wait->channel.writes ? "exclusive lock on " : "shared lock on ");
    buffer_add_text(out, reason_words[wait->reason]);
    if (wait->polled_count) {
        buffer_add_text(out, wait_is_epoll(wait) ? "watching " : "");
        polled_in_words(out, snapshot, actor);
        return;
    }
    if (wait->endpoint_count)
        buffer_add_text(out, endpoint_purpose(wait->endpoints));
    if (wait->object)
        buffer_add_text(out, wait->object);
    if (wait_has_descriptor(wait))
        buffer_format(out, wait->object ? " (fd %d)" : "fd %d", (int32_t)wait->arguments[0]);
    if (actor->diagnosis->lock_taker) {
        buffer_format(out, ", taken by process %d", actor->diagnosis->lock_taker);
        add_peers(out, snapshot, actor, " and inherited by ");
    } else {
        add_peers(out, snapshot, actor, is_lock ? ", held by " : ", other end held by ");
    }
    if (wait->endpoint_count)
        queue_in_words(out, wait->endpoints);
}

char *wait_in_words(const struct snapshot *snapshot, const struct actor *actor)
{
    const struct wait *wait = actor->wait;
    AUTO_BUFFER struct buffer words = {0};
    if (wait_is_for_lock(wait))
        add_lock_wait(&words, actor);
    else if (wait_is_for_child(wait))
        add_child_wait(&words, snapshot, actor);
    else if (wait->in_call || actor->task)
        add_object_wait(&words, snapshot, actor);
    return words.size ? buffer_take_text(&words) : NULL;
}

char *wait_in_brief(const struct snapshot *snapshot, const struct actor *actor)
{
    const struct wait *wait = actor->wait;
    const char *object =
        wait->polled_count && wait->endpoint_count ? wait->endpoints->object : wait->object;
    AUTO_BUFFER struct buffer words = {0};
    if (wait_is_for_lock(wait)) {
        buffer_add_text(&words, actor->diagnosis->lock.use == LOCK_JOIN ? "" : "waiting for ");
        add_lock_wait(&words, actor);
    } else if (wait_is_for_child(wait)) {
        buffer_add_text(&words, "waiting for ");
        add_child_wait(&words, snapshot, actor);
    } else if (wait_is_for_file_lock(wait)) {
        buffer_add_text(&words, "waiting for ");
        awaited_in_words(&words, actor);
        add_peers(&words, snapshot, actor, ", held by ");
    } else if (wait->reason && object) {
        buffer_format(&words, "waiting for %s%s", reason_words[wait->reason], object);
    } else if (wait->endpoint_count) {
        endpoints_in_brief(&words, snapshot, actor);
    } else if (wait->channel.writes && path_is_terminal(object)) {
        buffer_format(
            &words, "waiting for room in the terminal %s, which is paused (Ctrl-S), slow or unread",
            object);
    } else if (wait->call && object && !wait_is_epoll(wait)) {
        buffer_format(&words, "in %s of %s", wait->call->name, object);
    }
    return words.size ? buffer_take_text(&words) : NULL;
}
