/* ustack may itself run under a seccomp filter that kills for an unusual system call. This tries
 * each such call once, in a child, before ustack makes it. */
#ifndef USTACK_BASE_OWN_FILTER_H
#define USTACK_BASE_OWN_FILTER_H

#include <stdbool.h>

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
    RISK_ROBUST_LIST,
    RISK_COUNT
};

/* Tells whether our own filter, if there is one, lets us try the call and live. */
bool own_filter_allows(enum risky_call call);

#endif
