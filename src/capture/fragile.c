#include "capture/fragile.h"

#include "proc/proc.h"

bool wait_is_fragile(const struct wait *wait)
{
    static const char *const all_or_nothing[] = {"anon_inode:[eventfd]", "anon_inode:[timerfd]",
                                                 "anon_inode:[signalfd]", "anon_inode:inotify",
                                                 NULL};
    if (!wait->in_call)
        return false;
    switch (wait_kind(wait)) {
    case CALL_RESTARTS:
    case CALL_FUTEX:
    case CALL_WAIT_PID:
    case CALL_WAIT_ID:
    case CALL_FLOCK:
    case CALL_FCNTL:
        return false;
    case CALL_READ:
        return wait->channel.kind != CHANNEL_PIPE && !text_among(wait->object, all_or_nothing);
    default:
        return true;
    }
}

bool wchan_is_safe(int folder, int32_t tid)
{
    static const char *const sleeps[] = {"futex_",
                                         "__futex_wait",
                                         "hrtimer_nanosleep",
                                         "do_nanosleep",
                                         "do_wait",
                                         "pipe_read",
                                         "anon_pipe_read",
                                         "do_select",
                                         "do_sys_poll",
                                         "poll_schedule_timeout",
                                         "sigsuspend",
                                         "__do_sys_pause",
                                         "__x64_sys_pause",
                                         "__ia32_sys_pause",
                                         "locks_lock_inode_wait",
                                         NULL};
    return proc_sleeps_in(folder, tid, sleeps);
}
