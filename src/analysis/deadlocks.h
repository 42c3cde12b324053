/* Finds the cycles in the wait graph. A node is stuck if it has edges and all lead to stuck nodes.
 */
#ifndef USTACK_ANALYSIS_DEADLOCKS_H
#define USTACK_ANALYSIS_DEADLOCKS_H

#include "analysis/wait_graph.h"

/* Adds a deadlock for each cycle that is proven, then a probable one for each that is in doubt. */
void find_cycles(struct wait_graph *graph);

#endif
