/* Judges seccomp filters. A stop makes sleeps, poll and timed futex waits resume through
 * restart_syscall, which a sandbox may forbid on pain of death, and no filter can be read. */
#ifndef USTACK_CAPTURE_SANDBOX_H
#define USTACK_CAPTURE_SANDBOX_H

#include "capture/remote.h"

/* Tells whether the thread has a filter that could kill it for being stopped. */
bool sandbox_could_kill(const struct remote *remote, int32_t tid);

enum risky_call {
    RISK_PERF,
    RISK_SCHEDULING,
    RISK_PRIORITY,
    RISK_RESTART,
    RISK_AFFINITY,
    RISK_PIDFD_OPEN,
    RISK_PIDFD_GETFD,
    RISK_SOCKET,
    RISK_SETNS,
    RISK_COUNT
};

/* Tells whether our own filter, if there is one, lets us try the call and live. */
bool sandbox_lets_us_try(enum risky_call call);

#endif
