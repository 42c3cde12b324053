/* Naps very briefly down two call chains in turn. Both end at the same pc and sp, so a stack that
 * was read while it ran would mix the chains, or pair one with the other's system call. */
#include "target.h"

#include <sys/syscall.h>
#include <time.h>

static FRAME void nap(long call)
{
    struct timespec moment = {.tv_nsec = 30000};
    if (call == SYS_ppoll)
        CALL(syscall(call, NULL, 0, &moment, NULL, 0));
    else
        CALL(syscall(call, &moment, NULL));
}

#define LINK(name, next)                                                                           \
    static FRAME void name(void)                                                                   \
    {                                                                                              \
        char buffer[8000];                                                                         \
        memset(buffer, 0x55, sizeof buffer);                                                       \
        KEEP(buffer);                                                                              \
        CALL(next);                                                                                \
    }

LINK(poll_inner, nap(SYS_ppoll))
LINK(poll_outer, poll_inner())
LINK(sleep_inner, nap(SYS_nanosleep))
LINK(sleep_outer, sleep_inner())

int main(void)
{
    prctl(PR_SET_TIMERSLACK, 1, 0, 0, 0);
    ready();
    for (;;) {
        poll_outer();
        sleep_outer();
    }
}
