/* Preloaded into ustack, to make things go wrong at an exact moment. With $WORKERS_HANG every
 * worker stops as it starts. With $TARGET_DIES_AT=N the target is killed at the Nth read of its
 * memory, and with $TARGET_IS_REAPED that read also waits until it has left /proc. */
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

static void kill_and_await(pid_t pid)
{
    char byte;
    const struct iovec here = {&byte, 1};
    const struct iovec nowhere = {NULL, 1};
    kill(pid, SIGKILL);
    while (process_vm_readv(pid, &here, 1, &nowhere, 1, 0) < 0 && errno == EFAULT)
        usleep(100);
    while (getenv("TARGET_IS_REAPED") && kill(pid, 0) == 0)
        usleep(100);
}

/* Returns the process whose /proc/PID/mem the descriptor is, or 0. */
static pid_t memory_owner(int fd)
{
    char link[32], path[64] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    const ssize_t length = readlink(link, path, sizeof path - 1);
    if (length < 10 || strcmp(path + length - 4, "/mem") != 0)
        return 0;
    return (pid_t)strtol(path + strlen("/proc/"), NULL, 10);
}

ssize_t pread64(int fd, void *data, size_t size, off64_t offset)
{
    static atomic_long reads;
    const char *fatal = getenv("TARGET_DIES_AT");
    const pid_t owner = fatal ? memory_owner(fd) : 0;
    if (owner && ++reads == strtol(fatal, NULL, 10))
        kill_and_await(owner);
    return syscall(SYS_pread64, fd, data, size, offset);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
