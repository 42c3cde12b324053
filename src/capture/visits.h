/* Shares out live processes, or batches of their threads, among the threads of the pool. */
#ifndef USTACK_CAPTURE_VISITS_H
#define USTACK_CAPTURE_VISITS_H

#include "base/pool.h"
#include "model/snapshot.h"

struct visit {
    struct process *process;
    size_t first, count; /* of its threads */
};

struct visits;
/* This is an item of the pool, so it may be abandoned and run again. */
typedef void visitor(struct visits *visits, const struct visit *visit);

/* A zeroed list is empty. A visitor finds its other inputs in a struct around the list. */
struct visits {
    struct pool_job job;
    visitor *run;
    struct visit *items;
    size_t count;
};

#define WHOLE_PROCESS SIZE_MAX

/* Adds a visit for each `batch` of the process's threads, and one even if it has none. */
void visits_add(struct visits *visits, struct process *process, size_t batch);
/* Makes the visits and empties the list. Returns false if the deadline cut that short. */
bool visits_run(struct visits *visits, visitor *run, struct deadline deadline);

#endif
