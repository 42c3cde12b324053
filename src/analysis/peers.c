#include "analysis/edges.h"

enum { MOST_PEERS = 256 };

struct search {
    const struct wait_graph *graph;
    const struct actor *waiter;
    struct wait_edge *edge;
    bool has_outsider; /* some connection leads to nobody in the dump */
    uint32_t unseen;   /* no process from this one on has been added */
};

/* Returns false, and leaves the wait open, if there are too many. */
static bool add_peer(struct search *search, uint32_t process, bool named)
{
    struct wait_edge *edge = search->edge;
    struct diagnosis *diagnosis = search->waiter->diagnosis;
    const size_t node = search->graph->process_node[process];
    /* Holders come in order, so a pipe that hundreds share needs no search for each. */
    const bool is_new = process >= search->unseen;
    search->unseen = is_new ? process + 1 : search->unseen;
    size_t at = is_new ? diagnosis->peer_count : 0;
    while (at < diagnosis->peer_count && diagnosis->peers[at] != process)
        at++;
    if (named && at == diagnosis->peer_count && at < MOST_PEERS)
        *PUSH(diagnosis->peers, diagnosis->peer_count) = process;
    at = is_new ? edge->holder_count : 0;
    while (at < edge->holder_count && edge->holders[at] != node)
        at++;
    if (at == edge->holder_count && at < MOST_PEERS)
        *PUSH(edge->holders, edge->holder_count) = node;
    edge->open_ended |= at == MOST_PEERS;
    return at < MOST_PEERS;
}

static const struct holding *find_holdings(const struct search *search, struct channel channel,
                                           size_t *count)
{
    return holdings_find(&search->graph->holdings, search->waiter->process->host, channel, count);
}

static size_t sole_peer(const struct search *search)
{
    const struct diagnosis *diagnosis = search->waiter->diagnosis;
    size_t sole = NOT_FOUND;
    for (size_t i = 0; !search->has_outsider && i < diagnosis->peer_count; i++) {
        if (diagnosis->peers[i] == search->waiter->ref.process ||
            peer_is_bystander(search->graph->snapshot, search->waiter, diagnosis->peers[i]))
            continue;
        if (sole != NOT_FOUND)
            return NOT_FOUND;
        sole = search->graph->process_node[diagnosis->peers[i]];
    }
    return sole;
}

static void find_peers(const struct wait_graph *graph, struct wait_node *node,
                       void (*add_holders)(struct search *search))
{
    if (!node->shown || !node->current)
        return;
    const struct actor *waiter = &node->actor;
    struct wait_edge *edge = &node->edge;
    struct search search = {.graph = graph, .waiter = waiter, .edge = edge};
    add_holders(&search);
    if (!waiter->wait->endpoint_count)
        waiter->diagnosis->leads_outside = !edge->holder_count || waiter->diagnosis->lock_taker;
    edge->lead = sole_peer(&search);
    edge->open_ended |= waiter->wait->timed;
    edge->doubts |= waiter->wait->doubts;
    if (edge->kind != RESOURCE_CHILD &&
        table_find(&graph->holdings.incomplete_hosts, waiter->process->host) != NOT_FOUND)
        edge->doubts |= DOUBT_UNLISTED;
}

/* Of several at the other end, another process says more than the waiter's own, and a worker that
 * has connections more than its supervisor. But an event loop's own pipe is not its children's. */
static int rank_peer(const struct search *search, const struct endpoint *endpoint, uint32_t peer)
{
    if (peer == search->waiter->ref.process)
        return search->waiter->wait->polled_count && endpoint->channel.kind == CHANNEL_PIPE ? 3 : 0;
    return endpoint->unaccepted && search->graph->snapshot->processes[peer].descriptors.accepted
               ? 2
               : 1;
}

/* Returns the process at the other end that is best named. */
static uint32_t add_other_end(struct search *search, const struct endpoint *endpoint)
{
    const uint32_t own = search->waiter->ref.process;
    const struct channel other = endpoint_other_end(endpoint);
    size_t count = 0;
    const struct holding *holdings = other.inode ? find_holdings(search, other, &count) : NULL;
    uint32_t first = NO_PROCESS;
    for (size_t i = 0; i < count && add_peer(search, holdings[i].process, true); i++) {
        if (first == NO_PROCESS ||
            rank_peer(search, endpoint, holdings[i].process) > rank_peer(search, endpoint, first))
            first = holdings[i].process;
        /* An event loop polls a pipe of its own to hear from its signal handlers. */
        search->edge->open_ended |=
            search->waiter->wait->polled_count && holdings[i].process == own;
    }
    /* Anyone may yet open a named pipe. */
    search->edge->open_ended |=
        !count || (other.kind == CHANNEL_PIPE && !text_starts_with(endpoint->object, "pipe:"));
    search->has_outsider |= !count && (endpoint->listens || endpoint->is_tcp || other.inode);
    search->waiter->diagnosis->leads_outside |= !count && other.inode;
    return first;
}

/* A server's child polls a pipe from its parent, beside whatever it really waits for, only to learn
 * of the parent's death. */
static bool is_lifeline(const struct search *search, const struct endpoint *endpoint, uint32_t peer)
{
    return peer != NO_PROCESS && endpoint->channel.kind == CHANNEL_PIPE && endpoint->reads &&
           search->waiter->wait->polled_count > 1 &&
           search->graph->snapshot->processes[peer].pid == search->waiter->process->parent;
}

static void add_other_ends(struct search *search)
{
    const struct wait *wait = search->waiter->wait;
    uint32_t *peers = ALLOCATE(uint32_t, wait->endpoint_count);
    uint32_t bystander = NO_PROCESS;
    bool needs_parent = false;
    for (size_t i = 0; i < wait->endpoint_count; i++)
        peers[i] = add_other_end(search, &wait->endpoints[i]);
    for (size_t i = 0; i < wait->endpoint_count; i++)
        if (is_lifeline(search, &wait->endpoints[i], peers[i]))
            bystander = peers[i];
    for (size_t i = 0; i < wait->endpoint_count; i++)
        needs_parent |=
            peers[i] == bystander && !is_lifeline(search, &wait->endpoints[i], peers[i]);
    search->waiter->diagnosis->parent_is_bystander = bystander != NO_PROCESS && !needs_parent;
    search->waiter->diagnosis->endpoint_peers = peers;
    search->has_outsider |= wait->polled_count > wait->endpoint_count;
    search->edge->open_ended |= search->has_outsider || wait->awaits_signals;
}

void channel_edge(const struct wait_graph *graph, struct wait_node *node)
{
    const struct wait *wait = node->actor.wait;
    struct wait_edge *edge = &node->edge;
    bool writes = false, listens = false, uses_tcp = false, tcp_is_quiet = true;
    for (size_t i = 0; i < wait->endpoint_count; i++) {
        const struct endpoint *endpoint = &wait->endpoints[i];
        writes |= endpoint_awaits_room(endpoint);
        listens |= endpoint->listens;
        uses_tcp |= endpoint->is_tcp;
        tcp_is_quiet &=
            !endpoint->is_tcp || (endpoint->quiet_ms >= LONG_WAIT_MS && !endpoint->has_unsent);
    }
    edge->kind = writes && !listens ? RESOURCE_ROOM : RESOURCE_DATA;
    edge->resource = resource_of_process(node, wait->channel.inode);
    find_peers(graph, node, add_other_ends);
    /* A packet may still be on its way to one who has only just begun to wait. Where the wait's
     * length is not known, the silence of its connections stands in for it. */
    const bool knows_time = actor_knows_its_time(&node->actor);
    if (uses_tcp && node->waited_ms < LONG_WAIT_MS && (knows_time || !tcp_is_quiet)) {
        edge->doubts |= DOUBT_IN_FLIGHT;
        edge->open_ended |= knows_time;
    }
}

static bool holds_as_taker(const struct search *search, const struct holding *holdings,
                           size_t count, int32_t pid)
{
    for (size_t i = 0; i < min_size(count, MOST_PEERS); i++)
        if (search->graph->snapshot->processes[holdings[i].process].pid == pid)
            return true;
    return false;
}

/* Tells whether a lock that the waiter's process holds may have the same owner as the one that it
 * wants, and so not be in the way. */
static bool may_share_owner(const struct channel *held, const struct channel *wanted)
{
    return held->kind == CHANNEL_RECORD_LOCK && held->of_opening == wanted->of_opening &&
           (!wanted->of_opening || wanted->upgrades);
}

/* Whoever has inherited the descriptor could release the lock, but only its taker is named. */
static void add_holders_in_mode(struct search *search, bool exclusive)
{
    const struct channel *wanted = &search->waiter->wait->channel;
    struct channel key = *wanted;
    key.writes = exclusive;
    size_t count;
    const struct holding *holdings = find_holdings(search, key, &count);
    for (size_t i = 0; i < count && !search->edge->open_ended; i++) {
        const struct channel *held = &holdings[i].channel;
        if (!file_locks_conflict(held, wanted) ||
            (holdings[i].process == search->waiter->ref.process && may_share_owner(held, wanted)))
            continue;
        const bool named =
            !held->inherited_from || !holds_as_taker(search, holdings, count, held->inherited_from);
        add_peer(search, holdings[i].process, named);
        if (named && held->inherited_from)
            search->waiter->diagnosis->lock_taker = held->inherited_from;
    }
}

static void add_lock_holders(struct search *search)
{
    add_holders_in_mode(search, true);
    add_holders_in_mode(search, false);
}

void file_lock_edge(const struct wait_graph *graph, struct wait_node *node)
{
    node->edge.kind = RESOURCE_LOCK;
    node->edge.resource =
        hash_integer(hash_integer(1, ~node->actor.process->host), node->actor.wait->channel.inode);
    find_peers(graph, node, add_lock_holders);
}

static void add_children(struct search *search)
{
    const struct process *parent = search->waiter->process;
    const int32_t wanted = wait_awaited_child(search->waiter->wait);
    size_t count;
    const struct holding *children =
        find_holdings(search, (struct channel){.inode = (uint32_t)parent->pid}, &count);
    for (size_t i = 0; i < count && !search->edge->open_ended; i++) {
        const struct process *child = &search->graph->snapshot->processes[children[i].process];
        if (wanted == -1 ||
            (wanted && wanted == (parent->inner_pid ? child->inner_pid : child->pid)))
            add_peer(search, children[i].process, true);
    }
    /* A wait for any child is confirmed only if all of them were dumped. */
    search->has_outsider = wanted == -1 && !search->waiter->wait->confirmed;
}

void child_edge(const struct wait_graph *graph, struct wait_node *node)
{
    node->edge.kind = RESOURCE_CHILD;
    node->edge.resource = resource_of_process(node, 0);
    find_peers(graph, node, add_children);
}
