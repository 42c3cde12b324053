/* The parent's side of a worker's requests for memory. A worker is not trusted, so it can read only
 * the processes of its present job, and only within the limits of model/limits.h. It can also have
 * the files that were defined to it rebuilt from memory (target/memory_image.h). */
#ifndef USTACK_WORKER_PARENT_PAGE_SERVER_H
#define USTACK_WORKER_PARENT_PAGE_SERVER_H

#include "worker/parent/state.h"

/* Answers the request that the worker has sent, and those that follow at once. Where jobs are
 * apart, it does so for the other busy workers too. */
void page_server_answer(struct worker *worker, struct deadline deadline);

#endif
