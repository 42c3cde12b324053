/* Finds those whose own condition is a finding, whether or not anyone waits for them: stopped,
 * uninterruptible, waiting for an abandoned lock, or all asleep with nobody left to wake them. */
#ifndef USTACK_ANALYSIS_ROOTS_H
#define USTACK_ANALYSIS_ROOTS_H

#include "analysis/wait_graph.h"

/* Leaves alone the nodes that a cycle has claimed. */
void find_roots(struct wait_graph *graph);

#endif
