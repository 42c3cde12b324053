/* The edge of each kind of wait. A new kind is one row in edges.c, and one function here, which
 * says what the resource is and who holds it, and fills the waiter's diagnosis. */
#ifndef USTACK_ANALYSIS_EDGES_H
#define USTACK_ANALYSIS_EDGES_H

#include "analysis/wait_graph.h"

/* locks.c has the wait for a lock in memory, a signal or a future. It finds the owner that the lock
 * names among the snapshot's threads and tasks. */
void lock_edge(const struct wait_graph *graph, struct wait_node *node);
/* Notes who claims each shared lock, and which ambiguous ones have several waiters. Call it first.
 */
void survey_locks(struct wait_graph *graph);
/* Asks for the name of the variable that the wait's lock lies in, if it has a lock. */
void lock_want_symbol(struct snapshot *snapshot, const struct process *process,
                      const struct wait *wait);

/* pools.c has the wait for work that lies in a pool's queue. The first joins the threads of each
 * pool in a ring, and the second adds them all to a lock's edge, since any one could end it. */
void link_pools(struct wait_graph *graph);
void pool_edge(const struct wait_graph *graph, struct wait_node *node);

/* peers.c has the waits that some process would end. Each leads to whole processes, at most 256,
 * and puts those that are worth naming into the diagnosis. */
void channel_edge(const struct wait_graph *graph, struct wait_node *node);
void file_lock_edge(const struct wait_graph *graph, struct wait_node *node);
void child_edge(const struct wait_graph *graph, struct wait_node *node);

#endif
