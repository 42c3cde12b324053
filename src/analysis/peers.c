#include "analysis/peers.h"

#include "analysis/history.h"

enum { MOST_PEERS = 256 };

static bool add_once(uint32_t **processes, size_t *count, uint32_t process)
{
    for (size_t i = 0; i < *count; i++)
        if ((*processes)[i] == process)
            return true;
    if (*count == MOST_PEERS)
        return false;
    *PUSH(*processes, *count) = process;
    return true;
}

struct search {
    const struct snapshot_index *known;
    struct holding key;
    struct diagnosis *diagnosis;
    struct peers peers;
    bool has_outsider; /* some connection leads to nobody in the dump */
};

static bool add_peer(struct search *search, uint32_t process, bool named)
{
    const bool added = add_once(&search->peers.processes, &search->peers.count, process);
    search->peers.open_ended |= !added;
    if (named)
        add_once(&search->diagnosis->peers, &search->diagnosis->peer_count, process);
    return added;
}

static const struct holding *find_holdings(struct search *search, struct channel channel,
                                           size_t *count)
{
    search->key.channel = channel;
    return snapshot_index_find_holdings(search->known, &search->key, count);
}

/* Returns the first process at the other end, and another one before the waiter's own. */
static uint32_t add_other_end(struct search *search, const struct endpoint *endpoint,
                              bool is_one_of_many)
{
    const struct channel other = endpoint_other_end(endpoint);
    size_t count = 0;
    const struct holding *holdings = other.inode ? find_holdings(search, other, &count) : NULL;
    uint32_t first = NO_PROCESS;
    for (size_t i = 0; i < count && add_peer(search, holdings[i].process, true); i++) {
        if (first == NO_PROCESS || first == search->key.process)
            first = holdings[i].process;
        /* An event loop watches a pipe of its own to hear from its signal handlers. */
        search->peers.open_ended |= is_one_of_many && holdings[i].process == search->key.process;
    }
    /* Anyone may yet open a named pipe. */
    search->peers.open_ended |=
        !count || (other.kind == CHANNEL_PIPE && !text_starts_with(endpoint->object, "pipe:"));
    search->has_outsider |= !count && (endpoint->listens || endpoint->is_tcp || other.inode);
    search->diagnosis->leads_outside |= !count && other.inode;
    return first;
}

static void add_endpoint_peers(struct search *search, const struct wait *wait)
{
    search->diagnosis->endpoint_peers = ALLOCATE(uint32_t, wait->endpoint_count);
    for (size_t i = 0; i < wait->endpoint_count; i++)
        search->diagnosis->endpoint_peers[i] =
            add_other_end(search, &wait->endpoints[i], wait->watched_count > 0);
    search->has_outsider |= wait->watched_count > wait->endpoint_count;
    search->peers.open_ended |= search->has_outsider || wait->awaits_signals;
}

static bool holds_as_taker(const struct search *search, const struct holding *holdings,
                           size_t count, int32_t pid)
{
    for (size_t i = 0; i < min_size(count, MOST_PEERS); i++)
        if (search->known->snapshot->processes[holdings[i].process].pid == pid)
            return true;
    return false;
}

/* Whoever has inherited the descriptor could release the lock, but only its taker is named. */
static void add_lock_holders(struct search *search, const struct channel *wanted, bool exclusive)
{
    struct channel key = *wanted;
    key.writes = exclusive;
    size_t count;
    const struct holding *holdings = find_holdings(search, key, &count);
    for (size_t i = 0; i < count && !search->peers.open_ended; i++) {
        const struct channel *held = &holdings[i].channel;
        /* A process's record locks do not conflict with each other. */
        if (!file_locks_conflict(held, wanted) ||
            (held->kind == CHANNEL_RECORD_LOCK && holdings[i].process == search->key.process))
            continue;
        const bool named =
            !held->inherited_from || !holds_as_taker(search, holdings, count, held->inherited_from);
        add_peer(search, holdings[i].process, named);
        if (named && held->inherited_from)
            search->diagnosis->lock_taker = held->inherited_from;
    }
}

static void add_children(struct search *search, int32_t wanted)
{
    const struct process *parent = &search->known->snapshot->processes[search->key.process];
    size_t count;
    const struct holding *children =
        find_holdings(search, (struct channel){.inode = (uint32_t)parent->pid}, &count);
    for (size_t i = 0; i < count && !search->peers.open_ended; i++) {
        const struct process *child = &search->known->snapshot->processes[children[i].process];
        if (wanted == -1 ||
            (wanted && wanted == (parent->inner_pid ? child->inner_pid : child->pid)))
            add_peer(search, children[i].process, true);
    }
}

static uint32_t sole_peer(const struct search *search)
{
    uint32_t sole = NO_PROCESS;
    for (size_t i = 0; !search->has_outsider && i < search->diagnosis->peer_count; i++) {
        if (search->diagnosis->peers[i] == search->key.process)
            continue;
        if (sole != NO_PROCESS)
            return NO_PROCESS;
        sole = search->diagnosis->peers[i];
    }
    return sole;
}

struct peers peers_diagnose(const struct snapshot_index *known, struct thread_ref ref)
{
    const struct process *process = &known->snapshot->processes[ref.process];
    struct thread *thread = &process->threads[ref.thread];
    const struct wait *wait = &thread->wait;
    struct search search = {
        known, {.host = process->host, .process = ref.process}, &thread->diagnosis, {0}, false};
    if (!history_is_current(known->snapshot, process, thread))
        return (struct peers){.open_ended = true, .sole = NO_PROCESS};

    if (wait_is_for_child(wait)) {
        add_children(&search, wait_awaited_child(wait));
        /* A wait for any child is confirmed only if all of them were dumped. */
        search.has_outsider = wait_awaited_child(wait) == -1 && !wait->confirmed;
    } else if (wait_is_for_file_lock(wait)) {
        add_lock_holders(&search, &wait->channel, true);
        add_lock_holders(&search, &wait->channel, false);
    } else {
        add_endpoint_peers(&search, wait);
    }
    if (!wait->endpoint_count)
        thread->diagnosis.leads_outside = !search.peers.count || thread->diagnosis.lock_taker;
    search.peers.sole = sole_peer(&search);
    return search.peers;
}
