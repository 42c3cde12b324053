#include "capture/visits.h"

void visits_add(struct visits *visits, struct process *process, size_t batch)
{
    for (size_t first = 0; first == 0 || first < process->thread_count; first += batch)
        *PUSH(visits->items, visits->count) =
            (struct visit){process, first, min_size(batch, process->thread_count - first)};
}

static void run_item(struct pool_job *job, size_t index)
{
    struct visits *visits = CONTAINER_OF(job, struct visits, job);
    visits->run(visits, &visits->items[index]);
}

bool visits_run(struct visits *visits, visitor *run, struct deadline deadline)
{
    visits->job.run = run_item;
    visits->run = run;
    const bool whole = pool_run(&visits->job, visits->count, deadline);
    free(visits->items);
    *visits = (struct visits){0};
    return whole;
}
