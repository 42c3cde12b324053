#include "base/spare_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/alloc.h"

uint64_t disk_room(int fd)
{
    struct statvfs system;
    return fstatvfs(fd, &system) == 0 && system.f_blocks
               ? (uint64_t)system.f_bavail * system.f_frsize
               : UINT64_MAX;
}

int spare_file_open(const char *folder)
{
    const int fd = openat(AT_FDCWD, folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0 || errno != EOPNOTSUPP)
        return fd;
    /* A container's overlay has no O_TMPFILE before Linux 6.10. */
    AUTO_FREE char *path = text_format("%s/.ustack-XXXXXX", folder);
    const int named = mkostemp(path, O_CLOEXEC);
    if (named >= 0)
        unlink(path);
    return named;
}
