#include "capture/trap.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"

/* A timer that finds the thread in the kernel fires again, so a shorter period would slow it. */
#define PERIOD (100 * MICROSECOND)

static int idle_signal(const struct proc_status *status)
{
    static const int ignored_by_default[] = {SIGURG, SIGWINCH, SIGCHLD};
    const uint64_t in_use = status->caught_signals | status->blocked_signals;
    for (size_t i = 0; i < COUNT_OF(ignored_by_default); i++)
        if (!(in_use >> (ignored_by_default[i] - 1) & 1))
            return ignored_by_default[i];
    return 0;
}

/* The kernel goes by user ids alone here, and drops the signal without a word. */
static bool may_signal(const struct proc_status *status)
{
    return geteuid() == 0 || geteuid() == status->uids[0] || geteuid() == status->uids[2];
}

bool trap_has_signal(const struct remote *remote, int32_t tid)
{
    struct proc_status status;
    return proc_read_status(remote->folder, tid, &status) && may_signal(&status) &&
           idle_signal(&status);
}

int trap_open(const struct remote *remote, int32_t tid)
{
    struct proc_status status;
    if (!proc_read_status(remote->folder, tid, &status) || !may_signal(&status) ||
        !idle_signal(&status))
        return -1;
    const int trap = perf_event_open_user_timer(tid, PERIOD);
    if (trap < 0 ||
        (fcntl(trap, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) == 0 &&
         fcntl(trap, F_SETSIG, idle_signal(&status)) == 0 && fcntl(trap, F_SETFL, O_ASYNC) == 0))
        return trap;
    close(trap);
    return -1;
}

void trap_set(int trap)
{
    ioctl(trap, PERF_EVENT_IOC_REFRESH, 1);
}

int64_t trap_cpu_time(int trap)
{
    int64_t count;
    return read(trap, &count, sizeof count) == sizeof count ? count : INT64_MAX;
}
