#include "analysis/edges.h"

/* Each waiter has an edge to every thread of its pool, and tasks can be very many. */
enum { LARGEST_POOL_FOR_THREAD = 1024, LARGEST_POOL_FOR_TASK = 32 };

void link_pools(struct wait_graph *graph)
{
    for (size_t i = graph->node_count; i-- > 0;) {
        struct wait_node *node = &graph->nodes[i];
        if (!node->actor.thread || !node->actor.thread->runtime.pool || !node->present)
            continue;
        const uint64_t key = resource_of_process(node, node->actor.thread->runtime.pool);
        const size_t last = table_find(&graph->last_by_pool, key);
        if (last == NOT_FOUND)
            table_add(&graph->last_by_pool, key, i);
        node->next_in_pool = last == NOT_FOUND ? i : graph->nodes[last].next_in_pool;
        graph->nodes[last == NOT_FOUND ? i : last].next_in_pool = i;
    }
}

void pool_edge(const struct wait_graph *graph, struct wait_node *node)
{
    const struct thread *thread = node->actor.thread;
    const struct lock_pool *pool = &node->actor.wait->lock.pool;
    struct wait_edge *edge = &node->edge;
    /* A cycle is reported along the first holder, so a starved pool's goes through all its threads.
     */
    const size_t last = thread && thread->runtime.pool == pool->id && node->present
                            ? (size_t)(node - graph->nodes)
                            : table_find(&graph->last_by_pool, resource_of_process(node, pool->id));
    const size_t most = thread ? LARGEST_POOL_FOR_THREAD : LARGEST_POOL_FOR_TASK;
    bool has_all = false;
    for (size_t at = last; last != NOT_FOUND && !has_all && edge->holder_count < most;) {
        at = *PUSH(edge->holders, edge->holder_count) = graph->nodes[at].next_in_pool;
        has_all = at == last;
    }
    has_all &= edge->holder_count == pool->size;
    edge->lead = has_all && pool->size == 1 ? last : NOT_FOUND;
    /* A pool that can grow is often starved for a moment. */
    edge->open_ended |= !has_all || (pool->may_grow && node->waited_ms < LONG_WAIT_MS);
    edge->doubts |= pool->may_grow ? DOUBT_POOL_GROWS : 0;
}
