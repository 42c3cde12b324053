/* Recognises a healthy queue at a lock whose holder is unknown, by what the process's other threads
 * and tasks do: one of them may well hold the lock while it waits for work, or while it writes at
 * its reader's pace.
 *
 * A zeroed `struct leaders` is ready, and looks at the graph when it is first asked. The graph must
 * have been through judge_motion(). */
#ifndef USTACK_ANALYSIS_LEADERS_H
#define USTACK_ANALYSIS_LEADERS_H

#include "analysis/backtrace.h"
#include "analysis/wait_graph.h"

struct leaders {
    bool are_known;
    /* The program's own functions in the stacks of those who wait for work, and for connections. */
    struct table awaiting_work, accepting;
    struct table writing; /* processes */
    struct backtrace backtrace;
};

void leaders_deinit(struct leaders *leaders);
bool leaders_explain_wait(struct leaders *leaders, const struct wait_graph *graph,
                          const struct wait_node *waiter);
/* Tells whether it waits for a connection. */
bool node_accepts(const struct wait_node *node);
/* Tells whether it waits for a signal, an event or a datagram, which nobody in particular owes. */
bool node_awaits_event(const struct wait_node *node);

#endif
