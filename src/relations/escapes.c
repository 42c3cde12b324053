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

static uint64_t signal_bit(int number)
{
    return UINT64_C(1) << (number - 1);
}

/* Programs are told what to do through these. Runtimes and shells catch the others by default, or
 * catch them in order to die. The C libraries keep the first real-time signals for themselves. */
static uint64_t command_signals(void)
{
    enum { FIRST_FREE_REAL_TIME = 35 };
    return signal_bit(SIGHUP) | signal_bit(SIGTERM) | signal_bit(SIGUSR1) | signal_bit(SIGUSR2) |
           signal_bit(SIGIO) | signal_bit(SIGPWR) | ~(signal_bit(FIRST_FREE_REAL_TIME - 1) - 1);
}

/* Returns the doubts that the process's handlers raise. alarm() and setitimer() show nowhere, but
 * they are of use only with a handler. */
static unsigned doubts_of_handlers(const struct remote *remote)
{
    unsigned doubts = 0;
    for (size_t i = 0; i < remote->process->thread_count; i++) {
        struct proc_status status;
        if (!proc_read_status(remote->folder, remote->process->threads[i].tid, &status))
            continue;
        const uint64_t commands = status.caught_signals & command_signals();
        doubts |= status.caught_signals & signal_bit(SIGALRM) ? DOUBT_TIMER : 0U;
        doubts |= commands & ~status.blocked_signals ? DOUBT_SIGNAL : 0U;
        /* Any thread that has not blocked a signal may be the one to handle it. */
        if (!commands || (doubts & DOUBT_SIGNAL))
            break;
    }
    return doubts;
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

struct answer {
    bool is_known;
    struct timeval timeout; /* of a socket */
    int unread;             /* in a pipe */
};

static struct answer ask_descriptor(int lender, const struct endpoint *endpoint)
{
    struct answer answer = {0};
    struct stat status;
    pool_call_begin();
    const int copy =
        lender < 0 ? -1 : (int)syscall(__NR_pidfd_getfd, lender, endpoint->descriptor, 0);
    answer.is_known =
        copy >= 0 && fstat(copy, &status) == 0 && status.st_ino == endpoint->channel.inode &&
        (endpoint->channel.kind == CHANNEL_SOCKET
             ? getsockopt(copy, SOL_SOCKET, endpoint->channel.writes ? SO_SNDTIMEO : SO_RCVTIMEO,
                          &answer.timeout, &(socklen_t){sizeof answer.timeout})
             : ioctl(copy, FIONREAD, &answer.unread)) == 0;
    if (copy >= 0)
        close(copy);
    pool_call_end();
    return answer;
}

static void note_answer(struct wait *wait, struct answer answer)
{
    wait->endpoints->unread = (uint32_t)answer.unread;
    wait->timeout_ms =
        (uint64_t)answer.timeout.tv_sec * 1000 + ((uint64_t)answer.timeout.tv_usec + 999) / 1000;
    wait->timed = wait->timeout_ms != 0;
    if (wait->channel.kind == CHANNEL_SOCKET && !answer.is_known)
        wait->doubts |= DOUBT_SOCKET_TIMEOUT;
}

/* Only a pipe without a name is asked, since closing any other file may wait for its server. */
static bool is_nameless_pipe(const char *object)
{
    return text_starts_with(object, "pipe:");
}

uint32_t escapes_count_unread(const struct remote *remote, const struct endpoint *pipe)
{
    AUTO_CLOSE const int lender = is_nameless_pipe(pipe->object) ? open_lender(remote) : -1;
    return (uint32_t)ask_descriptor(lender, pipe).unread;
}

static bool is_worth_asking(const struct wait *wait)
{
    return wait->endpoint_count && !wait->polled_count &&
           (wait->channel.kind == CHANNEL_SOCKET ||
            (wait->channel.writes && is_nameless_pipe(wait->object)));
}

void escapes_find(struct remote *remote)
{
    const struct process *process = remote->process;
    bool any_for_process = false, all_in_futexes = true, any_worth_asking = false;
    for (size_t i = 0; i < process->thread_count; i++) {
        const struct wait *wait = &process->threads[i].wait;
        any_for_process |= wait_is_for_process(wait);
        all_in_futexes &= wait_kind(wait) == CALL_FUTEX && !wait_futex_is_timed(wait);
        any_worth_asking |= is_worth_asking(wait);
    }
    if (!any_for_process && !all_in_futexes)
        return;
    const bool timer = any_for_process && has_timer(remote);
    const unsigned handlers = doubts_of_handlers(remote);
    AUTO_CLOSE const int lender = any_worth_asking ? open_lender(remote) : -1;
    for (size_t i = 0; i < process->thread_count; i++) {
        struct wait *wait = &process->threads[i].wait;
        if (all_in_futexes || wait_is_for_process(wait))
            wait->doubts |= handlers | (timer ? DOUBT_TIMER : 0U);
        /* A program may wait for a command, but not while it wants a lock or has data to write. */
        if (wait_is_for_file_lock(wait) || wait->channel.writes)
            wait->doubts &= ~(unsigned)DOUBT_SIGNAL;
        /* A timer with a handler is the one way to give a file lock a timeout, as flock -w does. */
        wait->timed |= timer && (handlers & DOUBT_TIMER) && wait_is_for_file_lock(wait);
        if (is_worth_asking(wait))
            note_answer(wait, ask_descriptor(lender, wait->endpoints));
    }
}
