/* Finds the threads whose own condition is a finding, whether or not any other waits for them. */
#ifndef USTACK_ANALYSIS_ROOTS_H
#define USTACK_ANALYSIS_ROOTS_H

#include "analysis/wait_graph.h"

void find_roots(struct wait_graph *graph);

#endif
