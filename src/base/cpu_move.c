#include "base/cpu_move.h"

#include <sched.h>
#include <stdbool.h>
#include <sys/prctl.h>

#include "base/system_calls.h"

static bool may_move;

/* Someone else's seccomp filter might kill us for asking, so under one nothing is moved. */
void cpu_move_prepare(void)
{
    may_move = prctl(PR_GET_SECCOMP, 0, 0, 0, 0) <= 0;
}

int cpu_move_origin(void)
{
    return may_move ? system_current_cpu() : -1;
}

void cpu_move_away_from(int cpu)
{
    cpu_set_t all;
    if (cpu < 0 || cpu_move_origin() != cpu || sched_getaffinity(0, sizeof all, &all) != 0)
        return;
    cpu_set_t others = all;
    CPU_CLR((size_t)cpu, &others);
    if (sched_setaffinity(0, sizeof others, &others) == 0)
        sched_setaffinity(0, sizeof all, &all);
}
