/* Follows each wait to the end of its chain. */
#ifndef USTACK_ANALYSIS_CHAINS_H
#define USTACK_ANALYSIS_CHAINS_H

#include "analysis/wait_graph.h"

/* Adds a finding for each end that has kept threads or tasks blocked, and gives every finding its
 * waiters. Call it last, since a chain also ends at any earlier finding. */
void trace_chains(struct wait_graph *graph);

#endif
