#include "capture/priority.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/own_filter.h"
#include "base/pool.h"
#include "proc/proc.h"

struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
};

/* A policy that the user has chosen is kept. */
static bool set_scheduling(struct scheduling wanted)
{
    wanted.size = sizeof wanted;
    return own_filter_allows(RISK_SCHEDULING) &&
           syscall(SYS_sched_getscheduler, 0) == SCHED_OTHER &&
           syscall(SYS_sched_setattr, 0, &wanted, 0) == 0;
}

/* Since Linux 6.12, a thread that asks for short turns gets them sooner. That needs no privilege.
 */
void priority_for_profile(void)
{
    enum { SHORTEST_SLICE_NS = 100000 };
    set_scheduling((struct scheduling){
        .policy = SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0), .runtime = SHORTEST_SLICE_NS});
}

void priority_for_tracer(void)
{
    enum { RESET_ON_FORK = 1 };
    if (!set_scheduling(
            (struct scheduling){.policy = SCHED_FIFO, .flags = RESET_ON_FORK, .priority = 1}))
        priority_for_profile();
}

void priority_for_dump(void)
{
    enum { LONG_QUEUE = 4, URGENT = -15 };
    char load[128];
    /* In "0.10 0.20 0.30 5/120 812", the number before the slash counts the runnable threads. */
    char *slash = proc_read((struct proc_path){AT_FDCWD, "/proc/loadavg"}, load, sizeof load)
                      ? strchr(load, '/')
                      : NULL;
    if (!slash)
        return;
    *slash = '\0';
    const char *runnable = strrchr(load, ' ');
    /* A priority that the user has chosen is kept. */
    if (runnable && strtoul(runnable, NULL, 10) > LONG_QUEUE * cpu_count() &&
        getpriority(PRIO_PROCESS, 0) == 0 && own_filter_allows(RISK_PRIORITY))
        setpriority(PRIO_PROCESS, 0, URGENT);
}
