#include "capture/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_ANCESTORS = 256 };
enum verdict { UNTRIED, SURVIVES, DIES };

/* Makes the call in a child. With zeros for arguments, none of these calls reaches beyond it. */
bool sandbox_lets_us_try(enum risky_call call)
{
    static const long numbers[RISK_COUNT] = {
        [RISK_PERF] = SYS_perf_event_open,
        [RISK_SCHEDULING] = SYS_sched_setattr,
        [RISK_PRIORITY] = SYS_setpriority,
        [RISK_RESTART] = SYS_restart_syscall,
        [RISK_AFFINITY] = SYS_sched_setaffinity,
        [RISK_PIDFD_OPEN] = SYS_pidfd_open,
        [RISK_PIDFD_GETFD] = __NR_pidfd_getfd,
        [RISK_SOCKET] = SYS_socket,
        [RISK_SETNS] = SYS_setns,
    };
    static atomic_int verdicts[RISK_COUNT];
    if (verdicts[call] == UNTRIED && prctl(PR_GET_SECCOMP, 0, 0, 0, 0) <= 0)
        verdicts[call] = SURVIVES;
    if (verdicts[call] == UNTRIED) {
        /* This child sends no SIGCHLD, so its status is kept even if that signal is ignored. */
        const pid_t child = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
        if (child == 0) {
            prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
            close(STDIN_FILENO);
            const long result = syscall(numbers[call], 0L, 0L, 0L, 0L, 0L);
            _exit(call == RISK_RESTART && result < 0 && errno != EINTR);
        }
        int status = 1;
        while (child > 0 && waitpid(child, &status, __WALL) < 0 && errno == EINTR)
            continue;
        verdicts[call] = status == 0 ? SURVIVES : DIES;
    }
    return verdicts[call] == SURVIVES;
}

/* Lists the process and its ancestors for as long as they have that many filters. A last id of 0
 * stands for a parent outside our PID namespace. */
static struct id_list ancestors_with(uint32_t filters, int32_t pid)
{
    struct id_list list = {0};
    for (struct proc_status status; list.count < MOST_ANCESTORS; pid = status.parent) {
        AUTO_CLOSE const int task = pid ? proc_open_task(pid) : -1;
        if (pid && (!proc_read_status(task, pid, &status) || status.seccomp_filters != filters))
            break;
        *PUSH(list.ids, list.count) = pid;
        if (!pid)
            break;
    }
    return list;
}

/* Filters are inherited and can only be added to. So two processes have the same ones if a common
 * ancestor had as many already. A container's runtime is such an ancestor, outside the namespace.
 */
static bool shares_our_filters(int32_t pid, uint32_t filters)
{
    const struct id_list ours = ancestors_with(filters, getpid()),
                         theirs = ancestors_with(filters, pid);
    const struct id_list first = ancestors_with(filters, 1);
    bool shared = false;
    for (size_t i = 0; i < ours.count; i++)
        shared |= id_list_has(&theirs, ours.ids[i]) && (ours.ids[i] || first.count);
    free(ours.ids);
    free(theirs.ids);
    free(first.ids);
    return shared;
}

bool sandbox_could_kill(const struct remote *remote, int32_t tid)
{
    struct proc_status status;
    if (!proc_read_status(remote->task, tid, &status))
        return true;
    if (!status.has_seccomp)
        return false;
    /* Before Linux 5.9 there is no count, and so no proof. */
    return !status.seccomp_filters ||
           !shares_our_filters(remote->process->pid, status.seccomp_filters) ||
           !sandbox_lets_us_try(RISK_RESTART);
}
