#include "proc/freezer.h"

#include <fcntl.h>
#include <sys/stat.h>

#define VERSION_1_MOUNT "/sys/fs/cgroup/freezer"

static bool version_1_cgroup_is_frozen(int folder, int32_t tid)
{
    /* The top cgroup cannot be frozen, and most machines have no other. Each would add a link. */
    struct stat top;
    if (stat(VERSION_1_MOUNT, &top) != 0 || top.st_nlink == 2)
        return false;
    AUTO_CLOSE const int mount = openat(AT_FDCWD, VERSION_1_MOUNT, O_PATH | O_CLOEXEC);
    AUTO_BUFFER struct buffer cgroups = {0};
    if (mount < 0 || !proc_read_all(proc_path(folder, tid, "cgroup"), &cgroups, LIMIT_TEXT))
        return false;
    const char *line = strstr(buffer_text(&cgroups), ":freezer:/");
    if (!line)
        return false;
    const char *path = strchr(line, '/');
    AUTO_FREE char *file = text_format(".%.*s/freezer.state", (int)strcspn(path, "\n"), path);
    AUTO_CLOSE const int fd = openat(mount, file, O_RDONLY | O_CLOEXEC);
    char state[16];
    return fd >= 0 && proc_read_open(fd, state, sizeof state) && text_starts_with(state, "FROZEN");
}

bool proc_is_frozen(int folder, int32_t tid)
{
    static const char *const traps[] = {"do_freezer_trap", "get_signal", "__refrigerator", NULL};
    /* Version 1 leaves most sleepers where they are, so that only their cgroup tells. They show as
     * asleep before Linux 6.1, then as running, and on later kernels as in state D. */
    return proc_sleeps_in(folder, tid, traps) || version_1_cgroup_is_frozen(folder, tid);
}
