#include "capture/trap.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"

/* A timer that finds the thread in the kernel fires again, so a shorter period would slow it. */
#define PERIOD (100 * MICROSECOND)

static struct tolerated_signal tolerated_by(const struct remote *remote, int32_t tid)
{
    const struct live_thread *live = live_thread_of(remote->process, tid);
    return live && live->past.heap_plan ? live->past.heap_plan->signal
                                        : (struct tolerated_signal){0};
}

static bool has_signal(uint64_t set, int number)
{
    return set >> (number - 1) & 1;
}

/* The tolerated signal is a worker's word, so it too counts only if it is ignored by default. */
static int idle_signal(const struct remote *remote, int32_t tid, const struct proc_status *status)
{
    static const int ignored_by_default[] = {SIGURG, SIGWINCH, SIGCHLD};
    int caught = 0;
    for (size_t i = 0; i < COUNT_OF(ignored_by_default); i++) {
        const int number = ignored_by_default[i];
        if (has_signal(status->blocked_signals, number))
            continue;
        if (!has_signal(status->caught_signals, number))
            return number;
        if (number == tolerated_by(remote, tid).number)
            caught = number;
    }
    return caught;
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
           idle_signal(remote, tid, &status);
}

int trap_open(const struct remote *remote, int32_t tid)
{
    struct proc_status status;
    if (!proc_read_status(remote->folder, tid, &status) || !may_signal(&status) ||
        !idle_signal(remote, tid, &status))
        return -1;
    const int trap = perf_event_open_user_timer(tid, PERIOD);
    if (trap < 0 || (fcntl(trap, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) == 0 &&
                     fcntl(trap, F_SETSIG, idle_signal(remote, tid, &status)) == 0 &&
                     fcntl(trap, F_SETFL, O_ASYNC) == 0))
        return trap;
    close(trap);
    return -1;
}

void trap_set(int trap)
{
    ioctl(trap, PERF_EVENT_IOC_REFRESH, 1);
}

void trap_unset(int trap)
{
    ioctl(trap, PERF_EVENT_IOC_DISABLE, 0);
}

void trap_take_back(int trap, struct remote *remote, struct hold *hold)
{
    trap_unset(trap);
    if (!hold_signal_is_from(hold, trap))
        return;
    const struct tolerated_signal tolerated = tolerated_by(remote, hold->tid);
    const struct lock_evidence none_in_flight = {tolerated.in_flight, 0, sizeof(uint32_t)};
    if (hold->signal == tolerated.number && remote_shows(remote, &none_in_flight))
        hold->signal = 0;
}

int64_t trap_cpu_time(int trap)
{
    int64_t count;
    return read(trap, &count, sizeof count) == sizeof count ? count : INT64_MAX;
}
