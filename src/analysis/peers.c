#include "analysis/peers.h"

#include "analysis/history.h"

enum { MOST_PEERS = 256, PEERS_NAMED = 4 };

static void add_peer(struct peers *peers, uint32_t process)
{
    for (size_t i = 0; i < peers->count; i++)
        if (peers->processes[i] == process)
            return;
    if (peers->count < MOST_PEERS)
        *PUSH(peers->processes, peers->count) = process;
    else
        peers->open_ended = true;
}

static void add_holders(struct peers *peers, const struct snapshot_index *known, struct holding key)
{
    size_t count;
    const struct holding *holdings = snapshot_index_find_holdings(known, &key, &count);
    for (size_t i = 0; i < count && !peers->open_ended; i++) {
        const struct channel *held = &holdings[i].channel;
        /* A process's record locks do not conflict with each other. */
        if (held->kind != CHANNEL_RECORD_LOCK ||
            (holdings[i].process != key.process && held->first <= key.channel.last &&
             key.channel.first <= held->last))
            add_peer(peers, holdings[i].process);
    }
}

static void find_channel_peers(struct peers *peers, const struct snapshot_index *known,
                               struct holding key, const struct wait *wait)
{
    const enum call_kind kind = wait_kind(wait);
    key.channel = wait->channel;
    switch (wait->channel.kind) {
    case CHANNEL_PIPE:
        key.channel.writes = !wait->channel.writes;
        if (kind == CALL_READ || kind == CALL_WRITE || kind == CALL_WRITE_MANY)
            add_holders(peers, known, key);
        /* Anyone may yet open a named pipe. */
        peers->open_ended |= !wait->object || !text_starts_with(wait->object, "pipe:");
        break;
    case CHANNEL_SOCKET:
        key.channel.inode = wait->peer_inode;
        key.channel.writes = false;
        if (wait->peer_inode)
            add_holders(peers, known, key);
        break;
    case CHANNEL_FLOCK:
    case CHANNEL_RECORD_LOCK:
        key.channel.writes = true;
        add_holders(peers, known, key);
        key.channel.writes = false;
        if (wait->channel.writes)
            add_holders(peers, known, key);
        break;
    default:
        break;
    }
}

static void find_children(struct peers *peers, const struct snapshot_index *known,
                          struct holding key, int32_t wanted)
{
    const struct process *parent = &known->snapshot->processes[key.process];
    key.channel.inode = (uint32_t)parent->pid;
    size_t count;
    const struct holding *children = snapshot_index_find_holdings(known, &key, &count);
    for (size_t i = 0; i < count && !peers->open_ended; i++) {
        const struct process *child = &known->snapshot->processes[children[i].process];
        if (wanted == -1 ||
            (wanted && wanted == (parent->inner_pid ? child->inner_pid : child->pid)))
            add_peer(peers, children[i].process);
    }
}

static void describe_peers(struct buffer *out, const struct snapshot *snapshot, uint32_t waiter,
                           const struct peers *peers)
{
    buffer_add_text(out, peers->count == 1 ? "process " : "processes ");
    for (size_t i = 0; i < min_size(PEERS_NAMED, peers->count); i++) {
        const struct process *peer = &snapshot->processes[peers->processes[i]];
        buffer_format(out, "%s%d \"%s\"%s", i ? ", " : "", peer->pid, peer->name,
                      peers->processes[i] == waiter ? " (itself)" : "");
    }
    if (peers->count > PEERS_NAMED)
        buffer_add_text(out, " and more");
}

/* Each of the next two returns the words that lead on to the peers. */
static const char *describe_child(struct buffer *out, const struct process *parent, int32_t wanted,
                                  bool found)
{
    if (wanted > 0 && found)
        return "child ";
    if (wanted > 0)
        buffer_format(out, "child process %d%s", wanted,
                      parent->inner_pid ? " of its namespace" : "");
    else
        buffer_add_text(out, wanted ? "any child" : "a child");
    return ", such as ";
}

static const char *describe_object(struct buffer *out, const struct wait *wait)
{
    const bool is_lock =
        wait->channel.kind == CHANNEL_FLOCK || wait->channel.kind == CHANNEL_RECORD_LOCK;
    if (is_lock)
        buffer_add_text(out, wait->channel.writes ? "exclusive lock on " : "shared lock on ");
    if (wait->object)
        buffer_add_text(out, wait->object);
    if (wait_has_descriptor(wait))
        buffer_format(out, wait->object ? " (fd %d)" : "fd %d", (int32_t)wait->arguments[0]);
    return is_lock ? ", held by " : ", other end held by ";
}

struct peers peers_diagnose(const struct snapshot_index *known, struct thread_ref ref)
{
    const struct snapshot *snapshot = known->snapshot;
    const struct process *process = &snapshot->processes[ref.process];
    struct thread *thread = &process->threads[ref.thread];
    const struct wait *wait = &thread->wait;
    const struct holding key = {.host = process->host, .process = ref.process};
    const bool current = history_is_current(snapshot, process, thread);
    struct peers peers = {0};
    AUTO_BUFFER struct buffer summary = {0};
    const char *link;
    if (wait_kind(wait) == CALL_WAIT_PID || wait_kind(wait) == CALL_WAIT_ID) {
        if (current)
            find_children(&peers, known, key, wait_awaited_child(wait));
        link = describe_child(&summary, process, wait_awaited_child(wait), peers.count > 0);
    } else {
        if (current)
            find_channel_peers(&peers, known, key, wait);
        link = describe_object(&summary, wait);
    }
    if (peers.count) {
        buffer_add_text(&summary, link);
        describe_peers(&summary, snapshot, ref.process, &peers);
    }
    struct diagnosis *diagnosis = &thread->diagnosis;
    for (size_t i = 0; i < peers.count; i++)
        *PUSH(diagnosis->peer_pids, diagnosis->peer_count) =
            snapshot->processes[peers.processes[i]].pid;
    if (summary.size)
        diagnosis->summary = buffer_take_text(&summary);
    return peers;
}
