/* The worker's side: answers jobs, one at a time. What it learns about a file is kept for later
 * jobs, and nothing of it is freed, since the parent kills a worker that it no longer needs. */
#ifndef USTACK_WORKER_CHILD_SERVE_H
#define USTACK_WORKER_CHILD_SERVE_H

#include "worker/protocol/entry.h"

/* Returns when the parent has closed its socket, or has sent a request that makes no sense. */
void worker_serve(int parent, int opener, const struct worker_settings *settings,
                  struct progress *progress);

#endif
