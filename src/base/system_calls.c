#include "base/system_calls.h"

#include <errno.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

pid_t system_thread_id(void)
{
    return (pid_t)syscall(SYS_gettid);
}

bool system_signal_thread(pid_t pid, pid_t tid, int number)
{
    return syscall(SYS_tgkill, pid, tid, number) == 0;
}

int system_current_cpu(void)
{
    unsigned cpu = 0;
    return syscall(SYS_getcpu, &cpu, NULL, NULL) == 0 ? (int)cpu : -1;
}

ssize_t system_read_folder(int fd, char *entries, size_t size)
{
    return syscall(SYS_getdents64, fd, entries, size);
}

/* The kernel's struct statx. Its own header clashes with some versions of musl's. */
struct extended_status {
    uint32_t mask, block_size;
    uint64_t attributes;
    uint32_t links, uid, gid;
    uint16_t mode, padding;
    uint64_t inode, size, blocks, attributes_mask;
    uint64_t times[8];
    uint32_t special_major, special_minor, device_major, device_minor;
    uint64_t spare[14];
};

_Static_assert(sizeof(struct extended_status) == 256, "the kernel writes 256 bytes");

bool system_stat_cached(int folder, const char *path, struct stat *status)
{
    enum { DONT_SYNC = 0x4000, TYPE = 0x1, UID = 0x8, INODE = 0x100, SIZE = 0x200 };
    struct extended_status found = {0};
    if (syscall(SYS_statx, folder, path, DONT_SYNC, TYPE | UID | INODE | SIZE, &found) != 0)
        return errno == ENOSYS && fstatat(folder, path, status, 0) == 0;
    *status = (struct stat){.st_mode = found.mode,
                            .st_ino = found.inode,
                            .st_uid = found.uid,
                            .st_size = (off_t)found.size,
                            .st_rdev = makedev(found.special_major, found.special_minor),
                            .st_dev = makedev(found.device_major, found.device_minor)};
    return true;
}
