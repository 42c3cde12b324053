/* The graph of who waits for whom. A node is a thread or a process. */
#ifndef USTACK_ANALYSIS_WAIT_GRAPH_H
#define USTACK_ANALYSIS_WAIT_GRAPH_H

#include "analysis/snapshot_index.h"

#define WHOLE_PROCESS UINT32_MAX

struct wait_node {
    struct thread_ref ref;
    bool present; /* it is a process, or a live thread of the latest sample */
    uint64_t waited_ms;
    /* Whom it waits for, if that is one node. A timeout or a third party may yet end the wait. */
    size_t lead;
    /* Its edges lead to all who could end its wait. This is the one along which a cycle is
     * reported. */
    size_t next;
    size_t first_edge; /* of those that lead here */
    unsigned doubts;   /* why the edges may not be all */
    size_t finding;
};

struct wait_edge {
    size_t from;
    size_t next_edge; /* to the same node */
};

struct wait_graph {
    const struct snapshot_index *known;
    size_t *first_node; /* for each process: its own, followed by its threads' */
    struct wait_node *nodes;
    size_t node_count;
    struct wait_edge *edges;
    size_t edge_count;
};

/* Also fills the diagnosis of every thread's wait. */
void wait_graph_init(struct wait_graph *graph, const struct snapshot_index *known);
void wait_graph_deinit(struct wait_graph *graph);
/* Adds an empty finding to the snapshot, and returns its index. */
size_t wait_graph_add_finding(struct wait_graph *graph, enum finding_kind kind,
                              enum finding_root root);
/* Gives the node to the finding. A thread becomes one of its causes, or else one of its waiters. */
void wait_graph_claim(struct wait_graph *graph, size_t node, size_t finding, bool is_cause);

/* Returns NULL for a process. */
static inline struct thread *wait_graph_thread(const struct wait_graph *graph, size_t node)
{
    const struct thread_ref ref = graph->nodes[node].ref;
    return ref.thread == WHOLE_PROCESS ? NULL : snapshot_thread(graph->known->snapshot, ref);
}

static inline const struct process *wait_graph_process(const struct wait_graph *graph, size_t node)
{
    return &graph->known->snapshot->processes[graph->nodes[node].ref.process];
}

/* Returns the node after the last thread of this node's process. */
static inline size_t wait_graph_process_end(const struct wait_graph *graph, size_t node)
{
    return graph->first_node[graph->nodes[node].ref.process] + 1 +
           wait_graph_process(graph, node)->thread_count;
}

#endif
