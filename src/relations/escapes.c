#include "relations/escapes.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/own_filter.h"
#include "base/pool.h"

static bool has_timer(const struct remote *remote)
{
    char timers[8];
    return proc_read((struct proc_path){remote->folder, "../timers"}, timers, sizeof timers) &&
           timers[0];
}

/* alarm() and setitimer() show nowhere, but they are of use only with a handler. */
static bool catches_alarms(const struct remote *remote)
{
    struct proc_status status;
    return proc_read_status(remote->folder, remote->tid, &status) &&
           (status.caught_signals >> (SIGALRM - 1) & 1);
}

static char *network_cgroups(struct proc_path path)
{
    AUTO_BUFFER struct buffer text = {0};
    struct buffer lines = {0};
    proc_read_all(path, &text, LIMIT_TEXT);
    char *rest = buffer_text(&text);
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (strstr(line, "net_cls") || strstr(line, "net_prio"))
            buffer_add_text(&lines, line);
    return buffer_take_text(&lines);
}

/* Returns a descriptor through which the process's own can be copied, or -1. */
static int open_lender(const struct remote *remote)
{
    /* The kernel moves a socket that is copied into the copier's class of traffic. */
    AUTO_FREE char *theirs = network_cgroups(proc_path(remote->folder, remote->tid, "cgroup"));
    AUTO_FREE char *ours = network_cgroups((struct proc_path){AT_FDCWD, "/proc/self/cgroup"});
    if (!text_equal(theirs, ours) || !own_filter_allows(RISK_PIDFD_OPEN) ||
        !own_filter_allows(RISK_PIDFD_GETFD))
        return -1;
    return (int)syscall(SYS_pidfd_open, remote->process->pid, 0);
}

static void ask_descriptor(int lender, struct wait *wait)
{
    struct endpoint *endpoint = wait->endpoints;
    const bool is_socket = endpoint->channel.kind == CHANNEL_SOCKET;
    struct timeval timeout = {0};
    struct stat status;
    int unread = 0;
    pool_call_begin();
    const int copy =
        lender < 0 ? -1 : (int)syscall(__NR_pidfd_getfd, lender, endpoint->descriptor, 0);
    const bool answered =
        copy >= 0 && fstat(copy, &status) == 0 && status.st_ino == endpoint->channel.inode &&
        (is_socket
             ? getsockopt(copy, SOL_SOCKET, endpoint->channel.writes ? SO_SNDTIMEO : SO_RCVTIMEO,
                          &timeout, &(socklen_t){sizeof timeout})
             : ioctl(copy, FIONREAD, &unread)) == 0;
    if (copy >= 0)
        close(copy);
    pool_call_end();
    endpoint->unread = (uint32_t)unread;
    wait->timeout_ms = (uint64_t)timeout.tv_sec * 1000 + ((uint64_t)timeout.tv_usec + 999) / 1000;
    wait->timed = wait->timeout_ms != 0;
    wait->doubts |= is_socket && !answered ? DOUBT_SOCKET_TIMEOUT : 0U;
}

/* Only a pipe without a name is asked, since closing any other file may wait for its server. */
static bool is_worth_asking(const struct wait *wait)
{
    return wait->endpoint_count && !wait->polled_count &&
           (wait->channel.kind == CHANNEL_SOCKET ||
            (wait->channel.writes && text_starts_with(wait->object, "pipe:")));
}

void escapes_find(struct remote *remote)
{
    const struct process *process = remote->process;
    bool any_interruptible = false, any_worth_asking = false;
    for (size_t i = 0; i < process->thread_count; i++) {
        any_interruptible |= wait_is_for_process(&process->threads[i].wait);
        any_worth_asking |= is_worth_asking(&process->threads[i].wait);
    }
    const bool timer = any_interruptible && has_timer(remote);
    const bool alarm = any_interruptible && catches_alarms(remote);
    AUTO_CLOSE const int lender = any_worth_asking ? open_lender(remote) : -1;
    for (size_t i = 0; i < process->thread_count; i++) {
        struct wait *wait = &process->threads[i].wait;
        wait->doubts |= (timer || alarm) && wait_is_for_process(wait) ? DOUBT_TIMER : 0U;
        /* A timer with a handler is the one way to give a file lock a timeout, as flock -w does. */
        wait->timed |= timer && alarm && wait_is_for_file_lock(wait);
        if (is_worth_asking(wait))
            ask_descriptor(lender, wait);
    }
}
