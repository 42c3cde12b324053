/* The edges of waits that some process would end. Each leads to whole processes, at most 256, and
 * puts those that are worth naming into the waiter's diagnosis. */
#ifndef USTACK_ANALYSIS_PEERS_H
#define USTACK_ANALYSIS_PEERS_H

#include "analysis/wait_graph.h"

void channel_edge(const struct wait_graph *graph, struct wait_node *node);
void file_lock_edge(const struct wait_graph *graph, struct wait_node *node);
void child_edge(const struct wait_graph *graph, struct wait_node *node);

#endif
