/* Preloaded into ustack, to stand in for the disks and kernels that $FAULTS names. */
#include "target.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>

static int has_fault(const char *name)
{
    const char *faults = getenv("FAULTS");
    return faults && strstr(faults, name);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset)
{
    if (has_fault("stalled-disk"))
        sleep(60);
    if (has_fault("slow-disk"))
        usleep(20000);
    if (has_fault("full-disk")) {
        errno = ENOSPC;
        return -1;
    }
    return syscall(SYS_pwrite64, fd, data, size, offset);
}

int openat64(int folder, const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    const mode_t mode = va_arg(arguments, mode_t);
    va_end(arguments);
    if (has_fault("no-tmpfile") && (flags & O_TMPFILE) == O_TMPFILE) {
        errno = EOPNOTSUPP;
        return -1;
    }
    return (int)syscall(SYS_openat, folder, path, flags, mode);
}

int ioctl(int fd, unsigned long request, ...);

int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (has_fault("no-ioctl")) {
        errno = ENOTTY;
        return -1;
    }
    return (int)syscall(SYS_ioctl, fd, request, argument);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
