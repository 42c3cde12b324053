#include "output/wait_words.h"

#include <inttypes.h>

enum { PEERS_NAMED = 4 };

static void add_lock(struct buffer *out, const struct thread *thread)
{
    static const char *const names[LOCK_KIND_COUNT] = {
        [LOCK_UNEXAMINED] = "word",
        [LOCK_WORD] = "word",
        [LOCK_MUTEX] = "mutex",
        [LOCK_RWLOCK] = "rwlock",
        [LOCK_CONDITION] = "condition variable",
        [LOCK_SEMAPHORE] = "semaphore",
        [LOCK_BARRIER] = "barrier",
        [LOCK_ONCE] = "one-time initialisation",
        [LOCK_LIBC] = "C library lock",
        [LOCK_GIL] = "the GIL",
        [LOCK_PYTHON_LOCK] = "Python Lock",
        [LOCK_PYTHON_RLOCK] = "Python RLock",
        [LOCK_JAVA_MONITOR] = "Java monitor",
        [LOCK_JAVA_LOCK] = "Java lock",
    };
    const enum lock_kind kind = thread->diagnosis.lock;
    const char *symbol = thread->diagnosis.lock_symbol;
    buffer_add_text(out, names[kind]);
    if (kind == LOCK_GIL)
        return;
    /* These two wait on one of several words inside the object, so the address would mislead. */
    const bool inside = kind == LOCK_CONDITION || kind == LOCK_BARRIER;
    if (symbol && inside)
        buffer_format(out, " in %.*s", (int)strcspn(symbol, "+"), symbol);
    else if (symbol)
        buffer_format(out, " %s", symbol);
    else if (!inside)
        buffer_format(out, " at 0x%" PRIx64,
                      kind ? thread->wait.lock.address : thread->wait.arguments[0]);
}

static void add_owner(struct buffer *out, const struct snapshot *snapshot, struct thread_ref ref)
{
    const struct diagnosis *diagnosis = &snapshot_thread(snapshot, ref)->diagnosis;
    const enum owner_status status = diagnosis->owner_status;
    buffer_format(out, "LWP %d", diagnosis->owner_tid);
    if (status == OWNER_EXITED || status == OWNER_NOT_DUMPED)
        buffer_format(out, "%s, which %s",
                      snapshot->processes[ref.process].inner_pid ? " of its namespace" : "",
                      status == OWNER_EXITED ? "has exited, or was left behind by a fork"
                                             : "is not among the threads dumped");
    else if (diagnosis->owner.process != ref.process)
        buffer_format(out, " of process %d%s", snapshot->processes[diagnosis->owner.process].pid,
                      status == OWNER_BEFORE_FORK ? ", which was left behind by a fork" : "");
    else if (diagnosis->owner.thread == ref.thread)
        buffer_add_text(out, " (itself)");
}

static void add_futex_wait(struct buffer *out, const struct snapshot *snapshot,
                           struct thread_ref ref)
{
    static const char *const without_owner[] = {
        [OWNER_NOT_JUDGED] = "",
        [OWNER_NOT_RECORDED] = ", owner not recorded",
        [OWNER_CHANGING] = ", owner not recorded at that moment",
        [OWNER_READERS] = ", held by readers, which are not recorded",
    };
    const struct thread *thread = snapshot_thread(snapshot, ref);
    const struct diagnosis *diagnosis = &thread->diagnosis;
    if (diagnosis->lock == LOCK_JOIN) {
        buffer_add_text(out, diagnosis->owner_tid ? "joining " : "joining a thread");
    } else {
        add_lock(out, thread);
        buffer_add_text(out, diagnosis->owner_tid ? ", held by "
                                                  : without_owner[diagnosis->owner_status]);
    }
    if (diagnosis->owner_tid)
        add_owner(out, snapshot, ref);
    if (wait_lock_is_timed(&thread->wait))
        buffer_add_text(out, ", with a timeout");
}

static void add_peers(struct buffer *out, const struct snapshot *snapshot, struct thread_ref ref,
                      const char *lead)
{
    const struct diagnosis *diagnosis = &snapshot_thread(snapshot, ref)->diagnosis;
    if (!diagnosis->peer_count)
        return;
    buffer_format(out, "%s%s ", lead, diagnosis->peer_count == 1 ? "process" : "processes");
    for (size_t i = 0; i < min_size(PEERS_NAMED, diagnosis->peer_count); i++) {
        const struct process *peer = &snapshot->processes[diagnosis->peers[i]];
        buffer_format(out, "%s%d \"%s\"%s", i ? ", " : "", peer->pid, peer->name,
                      diagnosis->peers[i] == ref.process ? " (itself)" : "");
    }
    if (diagnosis->peer_count > PEERS_NAMED)
        buffer_add_text(out, " and more");
}

static void add_child_wait(struct buffer *out, const struct snapshot *snapshot,
                           struct thread_ref ref)
{
    const struct thread *thread = snapshot_thread(snapshot, ref);
    const int32_t wanted = wait_awaited_child(&thread->wait);
    if (wanted <= 0)
        buffer_add_text(out, wanted ? "any child" : "a child");
    else if (!thread->diagnosis.peer_count)
        buffer_format(out, "child process %d%s", wanted,
                      snapshot->processes[ref.process].inner_pid ? " of its namespace" : "");
    add_peers(out, snapshot, ref, wanted > 0 ? "child " : ", such as ");
}

static void add_object_wait(struct buffer *out, const struct snapshot *snapshot,
                            struct thread_ref ref)
{
    const struct wait *wait = &snapshot_thread(snapshot, ref)->wait;
    const bool is_lock =
        wait->channel.kind == CHANNEL_FLOCK || wait->channel.kind == CHANNEL_RECORD_LOCK;
    if (is_lock)
        buffer_add_text(out, wait->channel.writes ? "exclusive lock on " : "shared lock on ");
    if (wait->object)
        buffer_add_text(out, wait->object);
    if (wait_has_descriptor(wait))
        buffer_format(out, wait->object ? " (fd %d)" : "fd %d", (int32_t)wait->arguments[0]);
    add_peers(out, snapshot, ref, is_lock ? ", held by " : ", other end held by ");
}

char *wait_in_words(const struct snapshot *snapshot, struct thread_ref ref)
{
    const struct wait *wait = &snapshot_thread(snapshot, ref)->wait;
    const enum call_kind kind = wait_kind(wait);
    AUTO_BUFFER struct buffer words = {0};
    if (kind == CALL_FUTEX)
        add_futex_wait(&words, snapshot, ref);
    else if (kind == CALL_WAIT_PID || kind == CALL_WAIT_ID)
        add_child_wait(&words, snapshot, ref);
    else if (wait->in_call)
        add_object_wait(&words, snapshot, ref);
    return words.size ? buffer_take_text(&words) : NULL;
}
