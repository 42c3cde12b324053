#include "analysis/deadlocks.h"

#define WHOLE_PROCESS UINT32_MAX

struct wait_node {
    struct thread_ref ref;
    size_t next;       /* the one successor along which cycles are reported */
    size_t first_edge; /* of those that lead here */
    size_t deadlock;
    bool free, visited;
};

struct wait_edge {
    size_t from;
    size_t next_edge; /* to the same node */
};

void wait_graph_init(struct wait_graph *graph, const struct snapshot_index *known)
{
    const struct snapshot *snapshot = known->snapshot;
    *graph = (struct wait_graph){known, .first_node = ALLOCATE(size_t, snapshot->process_count)};
    for (uint32_t i = 0; i < snapshot->process_count; i++) {
        graph->first_node[i] = graph->node_count;
        for (uint32_t j = 0; j <= snapshot->processes[i].thread_count; j++)
            *PUSH(graph->nodes, graph->node_count) = (struct wait_node){
                .ref = {i, j ? j - 1 : WHOLE_PROCESS},
                .next = NOT_FOUND,
                .first_edge = NOT_FOUND,
                .deadlock = NOT_FOUND,
            };
    }
}

void wait_graph_deinit(struct wait_graph *graph)
{
    free(graph->first_node);
    free(graph->nodes);
    free(graph->edges);
}

static size_t node_of(const struct wait_graph *graph, struct thread_ref ref)
{
    return graph->first_node[ref.process] + 1 + ref.thread;
}

static void add_edge(struct wait_graph *graph, size_t from, size_t to)
{
    *PUSH(graph->edges, graph->edge_count) = (struct wait_edge){from, graph->nodes[to].first_edge};
    graph->nodes[to].first_edge = graph->edge_count - 1;
}

void wait_graph_add_owner(struct wait_graph *graph, struct thread_ref waiter,
                          struct thread_ref owner)
{
    add_edge(graph, node_of(graph, waiter), node_of(graph, owner));
    graph->nodes[node_of(graph, waiter)].next = node_of(graph, owner);
}

/* A wait on the process's own descriptors alone gets no successor, and so is free: it is as likely
 * to be for a signal handler, or for a relative that was not dumped. */
void wait_graph_add_peer(struct wait_graph *graph, struct thread_ref waiter, uint32_t process)
{
    struct wait_node *node = &graph->nodes[node_of(graph, waiter)];
    add_edge(graph, node_of(graph, waiter), graph->first_node[process]);
    if (process != waiter.process && node->next == NOT_FOUND)
        node->next = graph->first_node[process];
}

static bool leads_out(const struct wait_graph *graph, size_t index)
{
    const struct wait_node *node = &graph->nodes[index];
    return node->next != NOT_FOUND && graph->nodes[node->next].ref.process != node->ref.process;
}

static void link_processes(struct wait_graph *graph)
{
    const struct snapshot_index *known = graph->known;
    for (size_t i = 0; i < known->thread_count; i++) {
        const struct thread_ref ref = known->threads[i];
        if (known->snapshot->processes[ref.process].status != PROCESS_OK)
            continue;
        const size_t thread = node_of(graph, ref);
        struct wait_node *process = &graph->nodes[graph->first_node[ref.process]];
        add_edge(graph, graph->first_node[ref.process], thread);
        if (process->next == NOT_FOUND ||
            (leads_out(graph, thread) && !leads_out(graph, process->next)))
            process->next = thread;
    }
}

static void spread_freedom(struct wait_graph *graph)
{
    AUTO_FREE size_t *pending = ALLOCATE(size_t, graph->node_count);
    size_t count = 0;
    for (size_t i = 0; i < graph->node_count; i++)
        if ((graph->nodes[i].free = graph->nodes[i].next == NOT_FOUND))
            pending[count++] = i;
    while (count) {
        for (size_t edge = graph->nodes[pending[--count]].first_edge; edge != NOT_FOUND;
             edge = graph->edges[edge].next_edge) {
            const size_t waiter = graph->edges[edge].from;
            if (!graph->nodes[waiter].free)
                pending[count++] = waiter;
            graph->nodes[waiter].free = true;
        }
    }
}

/* Gives the deadlock every node from `start` on, up to one that has a deadlock already. */
static void claim_path(struct wait_graph *graph, size_t start, size_t index, bool is_cycle)
{
    const struct snapshot *snapshot = graph->known->snapshot;
    struct deadlock *deadlock = &snapshot->deadlocks[index];
    for (struct wait_node *node = &graph->nodes[start]; node->deadlock == NOT_FOUND;
         node = &graph->nodes[node->next]) {
        node->deadlock = index;
        if (node->ref.thread == WHOLE_PROCESS)
            continue;
        struct diagnosis *diagnosis = &snapshot_thread(snapshot, node->ref)->diagnosis;
        diagnosis->deadlocked = is_cycle;
        diagnosis->behind_deadlock = !is_cycle;
        if (is_cycle)
            *PUSH(deadlock->cycle, deadlock->length) = node->ref;
        else
            *PUSH(deadlock->behind, deadlock->behind_count) = node->ref;
    }
}

void wait_graph_find_deadlocks(struct wait_graph *graph)
{
    struct snapshot *snapshot = graph->known->snapshot;
    link_processes(graph);
    spread_freedom(graph);
    /* A stuck node's successor is stuck, so every path from one ends in a cycle. */
    for (size_t start = 0; start < graph->node_count; start++) {
        if (graph->nodes[start].free)
            continue;
        size_t end = start;
        for (; !graph->nodes[end].visited; end = graph->nodes[end].next)
            graph->nodes[end].visited = true;
        if (graph->nodes[end].deadlock == NOT_FOUND) {
            *PUSH(snapshot->deadlocks, snapshot->deadlock_count) = (struct deadlock){0};
            claim_path(graph, end, snapshot->deadlock_count - 1, true);
        }
        claim_path(graph, start, graph->nodes[end].deadlock, false);
    }
}
