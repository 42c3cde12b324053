/* The passes over the wait graph, in the order in which they must run. Each has a file of its own.
 * They add diagnoses and findings to the graph's snapshot, and none fails. */
#ifndef USTACK_ANALYSIS_PASSES_H
#define USTACK_ANALYSIS_PASSES_H

#include "analysis/wait_graph.h"
#include "model/suspect.h"

/* edges.c gives the graph its edges, and fills the diagnosis of each wait. Hidden threads and those
 * of earlier samples get no holders. */
void add_edges(struct wait_graph *graph);

/* deadlocks.c adds a deadlock for each cycle that is proven, then a probable one for each that is
 * in doubt. A node is stuck if only the holders on its edge can end its wait, and all of those are
 * stuck. Stuck nodes that lead to a cycle become its waiters. */
void find_cycles(struct wait_graph *graph);

/* roots.c finds those whose own condition is a finding, whether or not anyone waits for them:
 * stopped, uninterruptible, waiting for an abandoned lock, or all asleep with nobody left to wake
 * them. It leaves alone the nodes that a cycle has claimed. */
void find_roots(struct wait_graph *graph);

/* motion.c finds the waits that may only be slow: those in which the watch saw something move, and
 * those for room whose readers are at work, or depend on one who is, or on a person. */
void judge_motion(struct wait_graph *graph);
/* Tells whether the holder, which may be a process, has slept for so long that it can neither have
 * just taken what the waiter wants nor be reading what that has written. */
bool holder_rests(const struct wait_graph *graph, size_t holder, const struct wait_node *waiter);

/* unanswered.c returns the connection on which the node has waited longest, and for at least
 * LONG_WAIT_MS, for a dumped server to accept it or to read. Returns NULL if there is none. */
const struct endpoint *unanswered_connection(const struct wait_graph *graph,
                                             const struct wait_node *client);
/* Adds a finding for each server whose clients wait so and have seen nothing move, unless another
 * finding explains that. Returns whether there was any such client. trace_chains() calls this. */
bool find_unanswered(struct wait_graph *graph);

/* suspects.c runs in place of the last pass, while the processes can still be watched. It lists the
 * waits that would be findings, but whose holders are not known to rest. */
struct suspects list_suspects(const struct wait_graph *graph);

/* chains.c follows each wait to the end of its chain, or to an earlier finding. It adds a finding
 * for each end that has kept threads or tasks blocked, and gives every finding its waiters. */
void trace_chains(struct wait_graph *graph);

#endif
