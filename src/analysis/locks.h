/* The edge of a wait for a lock in memory, a signal or a future: it finds the owner that the lock
 * names among the snapshot's threads and tasks. */
#ifndef USTACK_ANALYSIS_LOCKS_H
#define USTACK_ANALYSIS_LOCKS_H

#include "analysis/wait_graph.h"

/* Asks for the name of the variable that the wait's lock lies in, if it has a lock. */
void lock_want_symbol(struct snapshot *snapshot, const struct process *process,
                      const struct wait *wait);
/* Also fills the waiter's diagnosis. */
void lock_edge(const struct wait_graph *graph, struct wait_node *node);

#endif
