#include "base/own_filter.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system_calls.h"

enum verdict { UNTRIED, SURVIVES, DIES };

/* Makes the call in a child. With zeros for arguments, none of these calls reaches beyond it. */
bool own_filter_allows(enum risky_call call)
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
        [RISK_ROBUST_LIST] = SYS_get_robust_list,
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
