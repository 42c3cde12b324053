#include "object/opener.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "elf/header.h"
#include "model/memory.h"
#include "object/debuginfod.h"
#include "object/folder_search.h"
#include "object/memory_image.h"

/* O_PATH finds a file without opening it, so a device or a FIFO is never touched. */
static int find(int folder, const char *path, int flags)
{
    return openat(folder, path, O_PATH | O_CLOEXEC | flags);
}

/* Absolute links and ".." cannot leave `root_path`, if the kernel is new enough to enforce that. */
static int find_in_root(const char *root_path, const char *path, int flags)
{
    AUTO_CLOSE const int root = find(AT_FDCWD, root_path, O_DIRECTORY);
    if (root < 0)
        return -1;
    struct open_how how = {.flags = (unsigned)(O_PATH | O_CLOEXEC | flags),
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    const int fd = (int)syscall(__NR_openat2, root, path, &how, sizeof how);
    if (fd >= 0 || (errno != ENOSYS && errno != EPERM && errno != EAGAIN))
        return fd;
    return find(root, path + strspn(path, "/"), flags);
}

/* The kernel gives a chrooted process's paths as we see them, with its root in front. */
static const char *without_root(const char *root_link, const char *path)
{
    char root[PATH_MAX];
    const ssize_t length = readlink(root_link, root, sizeof root);
    return length > 1 && strncmp(path, root, (size_t)length) == 0 && path[length] == '/'
               ? path + length
               : path;
}

static int find_requested(const struct open_request *request,
                          const struct lookup_settings *settings)
{
    const struct file_origin *origin = &request->origin;
    AUTO_FREE char *link = NULL;
    switch (request->kind) {
    case OPEN_PATH:
        return find(AT_FDCWD, request->path, 0);
    case OPEN_IN_SYSROOT:
        return find_in_root(settings->sysroot ? settings->sysroot : "/", request->path, 0);
    case OPEN_IN_TARGET:
    case OPEN_PERF_MAP:
        link = text_format("/proc/%d/root", origin->tid);
        return find_in_root(link, without_root(link, request->path),
                            request->kind == OPEN_PERF_MAP ? O_NOFOLLOW : 0);
    case OPEN_MAPPING:
        link = text_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, origin->tid,
                           origin->map_start, origin->map_end);
        return find(AT_FDCWD, link, 0);
    case OPEN_PROGRAM:
        link = text_format("/proc/%d/exe", origin->tid);
        return find(AT_FDCWD, link, 0);
    default:
        errno = EINVAL;
        return -1;
    }
}

/* Files of the kernel's own file systems look regular, yet reading one can block or act. */
static bool is_ordinary(int fd, const struct stat *status)
{
    struct statfs system;
    if (!S_ISREG(status->st_mode) || status->st_size <= 0 || fstatfs(fd, &system) != 0)
        return false;
    const uint32_t type = (uint32_t)system.f_type;
    return type != PROC_SUPER_MAGIC && type != SYSFS_MAGIC && type != DEBUGFS_MAGIC &&
           type != TRACEFS_MAGIC;
}

/* Anyone can write in /tmp, so a perf map must belong to root or to the process's own user. One
 * with a second hard link is refused, since it could be a file that root wrote for another
 * purpose. */
static bool is_perf_map_of(const struct open_request *request, const struct stat *status)
{
    AUTO_FREE char *folder = text_format("/proc/%d", request->origin.tid);
    struct stat process;
    return text_starts_with(request->path, "/tmp/perf-") &&
           !strchr(request->path + strlen("/tmp/"), '/') && status->st_nlink == 1 &&
           status->st_mtime >= request->not_before && stat(folder, &process) == 0 &&
           (status->st_uid == process.st_uid || status->st_uid == 0);
}

static int open_for_reading(int found, const struct open_request *request,
                            const struct lookup_settings *settings)
{
    const int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    AUTO_FREE char *self = text_format("/proc/self/fd/%d", found);
    const int fd = openat(AT_FDCWD, self, flags);
    if (fd >= 0 || errno != ENOENT || request->kind > OPEN_IN_SYSROOT)
        return fd;
    /* Without /proc the path must be resolved a second time. That is safe, because there is then no
     * live target that could swap the file in between. */
    AUTO_FREE char *path = text_format(
        "%s%s", request->kind == OPEN_IN_SYSROOT ? settings->sysroot : "", request->path);
    return openat(AT_FDCWD, path, flags);
}

static bool has_elf_header_at(int fd, uint64_t offset)
{
    uint8_t magic[4];
    return offset % SMALLEST_PAGE == 0 &&
           pread(fd, magic, sizeof magic, (off_t)offset) == sizeof magic &&
           elf_has_magic((struct span){magic, sizeof magic});
}

static int open_checked(const struct open_request *request, const struct lookup_settings *settings)
{
    AUTO_CLOSE const int found = find_requested(request, settings);
    struct stat status;
    if (found < 0 || fstat(found, &status) != 0)
        return -1;
    if (!is_ordinary(found, &status) ||
        (request->kind == OPEN_PERF_MAP && !is_perf_map_of(request, &status))) {
        errno = ENOEXEC;
        return -1;
    }
    const int fd = open_for_reading(found, request, settings);
    if (fd < 0 || request->kind == OPEN_PERF_MAP || has_elf_header_at(fd, request->offset) ||
        has_elf_header_at(fd, 0))
        return fd;
    close(fd);
    errno = ENOEXEC;
    return -1;
}

static int open_fetched(const struct open_request *request, const struct lookup_settings *settings,
                        struct progress *progress)
{
    struct open_request cached = {.kind = OPEN_PATH};
    if (!settings->debuginfod ||
        !debuginfod_fetch(&request->build_id, request->kind == OPEN_FETCH_DEBUG, progress,
                          cached.path))
        return -1;
    return open_checked(&cached, settings);
}

static int open_by_build_id(const struct build_id *id, const struct lookup_settings *settings,
                            struct progress *progress)
{
    struct open_request found = {.kind = OPEN_PATH};
    const char *path = folder_search(id, settings, progress);
    errno = ENOENT;
    if (!path)
        return -1;
    memcpy(found.path, path, strlen(path));
    return open_checked(&found, settings);
}

static int open_requested(const struct open_request *request,
                          const struct lookup_settings *settings, struct progress *progress)
{
    if (request->kind >= OPEN_FETCH_BINARY)
        return open_fetched(request, settings, progress);
    if (request->kind == OPEN_BY_BUILD_ID)
        return open_by_build_id(&request->build_id, settings, progress);
    if (request->kind == OPEN_FROM_MEMORY)
        return memory_image_build(&request->origin, settings, progress);
    return open_checked(request, settings);
}

struct opened_file open_directly(const struct open_request *request,
                                 const struct lookup_settings *settings, struct progress *progress)
{
    errno = ENOENT;
    const int fd = open_requested(request, settings, progress);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0) {
        close_at_scope_end(&fd);
        return (struct opened_file){.fd = -1, .error = errno};
    }
    return (struct opened_file){fd, 0, (uint64_t)status.st_size, status.st_ino};
}
