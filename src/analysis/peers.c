#include "analysis/peers.h"

#include "analysis/history.h"

enum { MOST_PEERS = 256 };

struct peers {
    uint32_t *processes;
    size_t count;
    bool open_ended; /* something else could end the wait too */
};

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

bool peers_diagnose(const struct snapshot_index *known, struct thread_ref ref)
{
    const struct process *process = &known->snapshot->processes[ref.process];
    struct thread *thread = &process->threads[ref.thread];
    const struct wait *wait = &thread->wait;
    const struct holding key = {.host = process->host, .process = ref.process};
    if (!history_is_current(known->snapshot, process, thread))
        return false;

    struct peers peers = {0};
    if (wait_kind(wait) == CALL_WAIT_PID || wait_kind(wait) == CALL_WAIT_ID)
        find_children(&peers, known, key, wait_awaited_child(wait));
    else
        find_channel_peers(&peers, known, key, wait);
    thread->diagnosis.peers = peers.processes;
    thread->diagnosis.peer_count = peers.count;
    return !peers.open_ended;
}
