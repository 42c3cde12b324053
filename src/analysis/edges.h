/* Gives the wait graph its edges. A new kind of wait is one row in edges.c, whose function says
 * what the resource is and who holds it. */
#ifndef USTACK_ANALYSIS_EDGES_H
#define USTACK_ANALYSIS_EDGES_H

#include "analysis/wait_graph.h"

/* Also fills the diagnosis of each wait. Hidden threads and those of earlier samples get no
 * holders. */
void add_edges(struct wait_graph *graph);

#endif
