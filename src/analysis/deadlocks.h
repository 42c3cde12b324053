/* Finds cycles in a graph of who waits for whom. */
#ifndef USTACK_ANALYSIS_DEADLOCKS_H
#define USTACK_ANALYSIS_DEADLOCKS_H

#include "analysis/snapshot_index.h"

/* A node is a thread or a process. It is stuck if it has edges and all lead to stuck nodes: a
 * process waits for all of its threads, so that any one that is free makes it free. */
struct wait_graph {
    const struct snapshot_index *known;
    size_t *first_node; /* for each process: its own, followed by its threads' */
    struct wait_node *nodes;
    size_t node_count;
    struct wait_edge *edges;
    size_t edge_count;
};

void wait_graph_init(struct wait_graph *graph, const struct snapshot_index *known);
void wait_graph_deinit(struct wait_graph *graph);
void wait_graph_add_owner(struct wait_graph *graph, struct thread_ref waiter,
                          struct thread_ref owner);
void wait_graph_add_peer(struct wait_graph *graph, struct thread_ref waiter, uint32_t process);
/* Adds the deadlocks to the snapshot, and marks the threads in and behind them. */
void wait_graph_find_deadlocks(struct wait_graph *graph);

#endif
