#include "analysis/passes.h"

/* Ranges of one file are separate locks. */
static uint64_t resource_of(const struct wait_graph *graph, size_t index)
{
    const struct wait_node *node = &graph->nodes[index];
    return node->edge.kind == RESOURCE_LOCK
               ? hash_integer(node->edge.resource, node->actor.wait->channel.first)
               : index;
}

static size_t peer_node(const struct wait_graph *graph, const struct wait_node *node, size_t peer)
{
    return graph->process_node[node->actor.diagnosis->peers[peer]];
}

/* One holder that sleeps with a lock keeps it from everyone. */
static bool lock_is_at_rest(const struct wait_graph *graph, const struct wait_node *node)
{
    bool at_rest = node->edge.lead != NOT_FOUND && holder_rests(graph, node->edge.lead, node);
    for (size_t i = 0; !at_rest && i < node->actor.diagnosis->peer_count; i++)
        at_rest = holder_rests(graph, peer_node(graph, node, i), node);
    return at_rest;
}

static bool can_be_watched(const struct wait_node *node)
{
    return edge_is_owed(&node->edge) && node->shown && node->present &&
           (node->actor.thread || node->actor.wait->lock.waiting.size ||
            node->actor.wait->endpoint_count);
}

/* Tells whether no other finding has settled the matter. */
static bool is_open_question(const struct wait_graph *graph, size_t index)
{
    const struct wait_node *node = &graph->nodes[index];
    const size_t lead = node->edge.lead;
    /* A runtime may have listed another thread's record under this one. */
    if (node->actor.wait->lock.wakes_often && lead == index)
        return true;
    return node->finding == NOT_FOUND &&
           (lead == NOT_FOUND || graph->nodes[lead].finding == NOT_FOUND);
}

static bool may_have_waited_long(const struct wait_node *node)
{
    const struct wait *wait = node->actor.wait;
    return node->waited_ms >= LONG_WAIT_MS ||
           (actor_needs_watching(&node->actor) && wait->confirmed &&
            (node->edge.lead != NOT_FOUND || wait->lock.overstates_times));
}

static struct suspect *add_suspect(struct suspects *suspects, const struct wait_graph *graph,
                                   size_t index)
{
    const struct actor *actor = &graph->nodes[index].actor;
    struct snapshot *snapshot = graph->snapshot;
    struct suspect *suspect = PUSH(suspects->items, suspects->count);
    *suspect = (struct suspect){
        .process = &snapshot->processes[actor->ref.process],
        .thread = actor->thread,
        .wait = actor->thread ? &snapshot_thread(snapshot, actor->ref)->wait : actor->task->wait,
        .resource = resource_of(graph, index),
        .may_have_strangers = wait_is_for_process(actor->wait) && !wait_is_for_lock(actor->wait) &&
                              !snapshot->hosts[actor->process->host].has_all_awaited};
    return suspect;
}

static void add_holder(struct suspect *suspect, const struct wait_node *holder)
{
    *PUSH(suspect->holders.ids, suspect->holders.count) = holder->actor.process->pid;
}

static void add_lock_waiter(struct suspects *suspects, const struct wait_graph *graph, size_t index)
{
    const struct wait_node *node = &graph->nodes[index];
    struct suspect *suspect = add_suspect(suspects, graph, index);
    for (size_t i = 0; i < node->actor.diagnosis->peer_count; i++)
        add_holder(suspect, &graph->nodes[peer_node(graph, node, i)]);
    suspect->may_have_strangers &= !suspect->holders.count;
}

/* Any one reader can make room, so all of them must rest. */
static void add_writer(struct suspects *suspects, const struct wait_graph *graph, size_t index)
{
    const struct wait_node *node = &graph->nodes[index];
    struct suspect *suspect = add_suspect(suspects, graph, index);
    for (size_t i = 0; i < node->edge.holder_count; i++)
        if (!holder_rests(graph, node->edge.holders[i], node))
            add_holder(suspect, &graph->nodes[node->edge.holders[i]]);
    suspect->dump_shows_rest = node->edge.holder_count && !suspect->holders.count;
}

/* A server that is busy may still neglect its clients, so only their queues are watched. */
static void add_client(struct suspects *suspects, const struct wait_graph *graph, size_t index)
{
    const struct wait_node *node = &graph->nodes[index];
    struct suspect *suspect = add_suspect(suspects, graph, index);
    suspect->dump_shows_rest = !suspect->may_have_strangers;
    suspect->may_have_strangers = false;
    for (size_t i = 0; i < node->edge.holder_count; i++)
        suspect->dump_shows_rest &= holder_rests(graph, node->edge.holders[i], node);
}

struct suspects list_suspects(const struct wait_graph *graph)
{
    struct table doubtful_locks = {0};
    AUTO_FREE bool *keeps_lock = ALLOCATE(bool, graph->node_count);
    for (size_t i = 0; i < graph->node_count; i++) {
        const struct wait_node *node = &graph->nodes[i];
        if (node->edge.kind != RESOURCE_LOCK || !can_be_watched(node) || node->flows ||
            !may_have_waited_long(node) || !is_open_question(graph, i))
            continue;
        if (node->edge.lead != NOT_FOUND)
            keeps_lock[node->edge.lead] = true;
        if (!lock_is_at_rest(graph, node))
            table_add_new(&doubtful_locks, resource_of(graph, i));
    }
    struct suspects suspects = {0};
    for (size_t i = 0; i < graph->node_count; i++) {
        const struct wait_node *node = &graph->nodes[i];
        if (unanswered_connection(graph, node) && is_open_question(graph, i))
            add_client(&suspects, graph, i);
        if (!can_be_watched(node) || node->flows || !is_open_question(graph, i))
            continue;
        /* A release may wake any of a lock's waiters, so the newcomers are watched too. */
        if (node->edge.kind == RESOURCE_LOCK) {
            if (table_find(&doubtful_locks, resource_of(graph, i)) != NOT_FOUND)
                add_lock_waiter(&suspects, graph, i);
        } else if (may_have_waited_long(node) && (!node->may_move || keeps_lock[i])) {
            add_writer(&suspects, graph, i);
        }
    }
    table_deinit(&doubtful_locks);
    return suspects;
}
