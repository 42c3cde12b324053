/* Recognises the long waits for a lock that healthy programs have. The judge borrows the graph,
 * which must have its edges. */
#ifndef USTACK_ANALYSIS_IDLE_H
#define USTACK_ANALYSIS_IDLE_H

#include "analysis/leaders.h"

struct idle_judge {
    const struct wait_graph *graph;
    struct table recently_wanted; /* locks that some thread has begun to wait for just now */
    struct leaders leaders;
    struct backtrace backtrace;
};

void idle_judge_init(struct idle_judge *judge, const struct wait_graph *graph);
void idle_judge_deinit(struct idle_judge *judge);
/* Tells whether the node only queues at a busy lock, or for its turn to wait for work. */
bool idle_explains_wait(struct idle_judge *judge, const struct wait_node *node);

#endif
