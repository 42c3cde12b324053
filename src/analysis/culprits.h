/* Chooses who stands for a process that is a cause as a whole, as the holder of a file lock is. */
#ifndef USTACK_ANALYSIS_CULPRITS_H
#define USTACK_ANALYSIS_CULPRITS_H

#include "analysis/wait_graph.h"

/* Gives a finding that has no causes yet the process's threads and tasks that are at work in its
 * own code, or for want of any, those that come closest. It does not claim their nodes. */
void culprits_choose(const struct wait_graph *graph, const struct wait_node *process,
                     struct finding *finding);

#endif
