/* The graph of who waits for whom, in the latest sample. Every finding is read from it.
 *
 * A node is a thread or a task. Its edge goes through the resource that it waits for, to those who
 * hold that. Where nothing tells which thread is the holder, as with a pipe, the edge leads to a
 * node for the whole process, whose own edge leads to all of its threads.
 *
 * The graph owns its nodes and edges, and borrows the snapshot, to which it adds diagnoses and
 * findings. Nodes are named by their indexes, and NOT_FOUND stands for none. Nothing fails. */
#ifndef USTACK_ANALYSIS_WAIT_GRAPH_H
#define USTACK_ANALYSIS_WAIT_GRAPH_H

#include "analysis/holdings.h"

enum resource_kind {
    RESOURCE_NONE,
    RESOURCE_LOCK,   /* in memory or on a file */
    RESOURCE_SIGNAL, /* a condition or the like, which nobody holds */
    RESOURCE_FUTURE, /* the end of a thread, a task or a piece of work */
    RESOURCE_ROOM,   /* in a pipe or socket that is full */
    RESOURCE_DATA,   /* from a pipe or socket */
    RESOURCE_CHILD,
    RESOURCE_THREAD, /* which a task or a process needs in order to run */
};

struct wait_edge {
    enum resource_kind kind;
    uint64_t resource; /* a hash that all who wait for one lock or channel share */
    size_t *holders;   /* all who could end the wait */
    size_t holder_count;
    bool open_ended; /* a timeout or a third party could end it too */
    unsigned doubts; /* the wait_doubt bits that say why the holders may not be all */
    size_t lead;     /* the one holder that is waited for, if there is such a one */
    /* This is set only if nobody but the holders can end the wait. It is the one among them along
     * which a cycle is reported. */
    size_t next;
};

struct wait_node {
    struct actor actor; /* that of a process has no thread, task, wait or diagnosis */
    bool shown;         /* neither it nor its process is hidden */
    bool current;       /* it is of the latest sample */
    bool present;       /* besides, it is alive and runs the program's code */
    bool ran_lately;    /* as samples show */
    uint64_t asleep_ms; /* since it last ran */
    uint64_t waited_ms; /* the same, unless its edge knows better */
    struct wait_edge edge;
    size_t next_in_pool; /* for a thread that is present and has a pool */
    /* judge_motion() sets these. Either keeps the wait from being a finding. */
    bool may_move; /* it may only be slow */
    bool flows;    /* it keeps the pace of a reader that is seen to read, or of a person */
    size_t finding;
};

struct wait_graph {
    struct snapshot *snapshot;
    /* Each process is followed by its threads, and then by those tasks that wait or are waited for.
     */
    struct wait_node *nodes;
    size_t node_count;
    size_t *process_node; /* for each process */
    struct table thread_by_id, task_by_id, last_by_pool;
    struct holdings holdings;
    /* survey_locks() fills these, whose keys are resources. */
    struct table claimant_by_lock, disputed_locks, crowded_locks;
};

/* Makes the nodes. add_edges() gives them their edges. */
void wait_graph_init(struct wait_graph *graph, struct snapshot *snapshot);
void wait_graph_deinit(struct wait_graph *graph);
/* Finds the living thread that `process` knows by `id`: its own, or another in its PID namespace.
 */
size_t wait_graph_find_thread(const struct wait_graph *graph, uint32_t process, int32_t id);
/* Finds the task of that process. An id that several have finds none. */
size_t wait_graph_find_task(const struct wait_graph *graph, uint32_t process, uint64_t id);
/* Returns the finding that `by_key` has under `key`, and first adds an empty one if there is none.
 * Without `by_key` it always adds one. This moves the snapshot's findings. */
size_t wait_graph_finding(struct wait_graph *graph, enum finding_kind kind, enum finding_root root,
                          struct table *by_key, uint64_t key);
/* Gives the node to the finding. A thread or task becomes one of its causes, or else a waiter. */
void wait_graph_claim(struct wait_graph *graph, size_t node, size_t finding, bool is_cause);

/* Adds to the marks, which has one for each node, all who wait for a marked node, directly or not.
 * Only those holders of an edge count that `follows` accepts. */
void wait_graph_spread(const struct wait_graph *graph, bool *marks,
                       bool (*follows)(const struct wait_edge *edge, size_t holder));
/* Completes an actor that has its process and its group. This gives the task a diagnosis. */
struct actor actor_of_task(struct actor actor, struct task_member *task);

/* Tells whether the latest of so many samples has seen the task. */
static inline bool task_is_current(const struct task_member *task, size_t samples)
{
    return !task->sample_count || task->first_sample + task->sample_count == samples;
}

/* Whoever holds a lock, or leaves a channel full, is expected to end that soon. */
static inline bool edge_is_owed(const struct wait_edge *edge)
{
    return edge->kind == RESOURCE_LOCK || edge->kind == RESOURCE_ROOM;
}

/* Returns the `resource` of what a process knows by that address or inode. */
static inline uint64_t resource_of_process(const struct wait_node *node, uint64_t id)
{
    return hash_integer(hash_integer(0, node->actor.ref.process), id);
}

static inline bool node_is_process(const struct wait_node *node)
{
    return !node->actor.wait;
}

#endif
