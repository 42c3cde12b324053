#include "base/placement.h"

#include <sched.h>
#include <stdbool.h>
#include <sys/prctl.h>

#include "base/system_calls.h"

/* A seccomp filter might kill us for asking, so under one the choice is left to the scheduler. */
static bool find_cpus(cpu_set_t *all, cpu_set_t *others)
{
    const int own = prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0 ? -1 : system_current_cpu();
    if (own < 0 || sched_getaffinity(0, sizeof *all, all) != 0)
        return false;
    *others = *all;
    CPU_CLR((size_t)own, others);
    return true;
}

void place_thread_elsewhere(pthread_t thread)
{
    cpu_set_t all, others;
    if (find_cpus(&all, &others) && pthread_setaffinity_np(thread, sizeof others, &others) == 0)
        pthread_setaffinity_np(thread, sizeof all, &all);
}
