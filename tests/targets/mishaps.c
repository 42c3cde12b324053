/* Preloaded into ustack, to make things go wrong at an exact moment. With $WORKERS_HANG every
 * worker stops as it starts. With $TARGET_DIES_AT=N the target is killed at the Nth read of its
 * memory. */
#include "target.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/uio.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int prctl(int option, ...)
{
    unsigned long values[4];
    va_list arguments;
    va_start(arguments, option);
    for (int i = 0; i < 4; i++)
        values[i] = va_arg(arguments, unsigned long);
    va_end(arguments);
    const int result = (int)syscall(SYS_prctl, option, values[0], values[1], values[2], values[3]);

    char name[16] = "";
    if (option == PR_SET_PDEATHSIG && getenv("WORKERS_HANG"))
        syscall(SYS_prctl, PR_GET_NAME, name);
    if (strcmp(name, "ustack-worker") == 0)
        raise(SIGSTOP);
    return result;
}

static void kill_and_await(pid_t tid)
{
    char byte;
    const struct iovec here = {&byte, 1};
    const struct iovec nowhere = {NULL, 1};
    kill(tid, SIGKILL);
    while (syscall(SYS_process_vm_readv, tid, &here, 1, &nowhere, 1, 0) < 0 && errno == EFAULT)
        usleep(100);
}

ssize_t process_vm_readv(pid_t tid, const struct iovec *here, unsigned long here_count,
                         const struct iovec *there, unsigned long there_count, unsigned long flags)
{
    static atomic_long reads;
    const char *fatal = getenv("TARGET_DIES_AT");
    if (fatal && ++reads == strtol(fatal, NULL, 10))
        kill_and_await(tid);
    return syscall(SYS_process_vm_readv, tid, here, here_count, there, there_count, flags);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
