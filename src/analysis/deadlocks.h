/* Finds the cycles in the wait graph. A node is stuck if only the holders on its edge can end its
 * wait, and all of those are stuck. */
#ifndef USTACK_ANALYSIS_DEADLOCKS_H
#define USTACK_ANALYSIS_DEADLOCKS_H

#include "analysis/wait_graph.h"

/* Adds a deadlock for each cycle that is proven, then a probable one for each that is in doubt.
 * Stuck nodes that lead to a cycle become its waiters. Call this before any other finding. */
void find_cycles(struct wait_graph *graph);

#endif
