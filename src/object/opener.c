#include "object/opener.h"

#include <elf.h>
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
#include "object/file_head.h"
#include "object/folder_search.h"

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

static int find_requested(const struct open_request *request, const struct file_grant *grant,
                          const struct lookup_settings *settings)
{
    const struct file_origin *origin = &grant->origins[request->origin];
    AUTO_FREE char *link = NULL;
    AUTO_FREE char *map = NULL;
    switch (request->kind) {
    case OPEN_PATH:
        return find(AT_FDCWD, request->path, 0);
    case OPEN_IN_SYSROOT:
        return find_in_root(settings->sysroot ? settings->sysroot : "/", request->path, 0);
    case OPEN_IN_TARGET:
        link = text_format("/proc/%d/root", origin->tid);
        return find_in_root(link, without_root(link, request->path), 0);
    case OPEN_PERF_MAP:
        link = text_format("/proc/%d/root", origin->tid);
        map = text_format("/tmp/perf-%d.map", grant->inner_pid);
        return find_in_root(link, map, O_NOFOLLOW);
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

static bool belongs_to_user_of(const struct file_origin *origin, const struct stat *status)
{
    AUTO_FREE char *folder = text_format("/proc/%d", origin->tid);
    struct stat process;
    return stat(folder, &process) == 0 && status->st_uid == process.st_uid;
}

/* Anyone can write in /tmp, so a perf map must belong to root or to the process's own user. One
 * with a second hard link is refused, since it could be a file that root wrote for another
 * purpose. */
static bool is_perf_map_of(const struct file_grant *grant, const struct stat *status)
{
    return status->st_nlink == 1 && status->st_mtime >= grant->not_before &&
           (status->st_uid == 0 || belongs_to_user_of(&grant->origins[0], status));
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

/* Returns the e_type of the ELF file that starts there, or -1 if none does. */
static int elf_type_at(int fd, uint64_t offset)
{
    uint8_t start[offsetof(Elf32_Ehdr, e_machine)];
    const struct span bytes = {start, sizeof start};
    return offset % SMALLEST_PAGE == 0 &&
                   pread(fd, start, sizeof start, (off_t)offset) == sizeof start &&
                   elf_has_magic(bytes)
               ? (int)span_integer(bytes, offsetof(Elf32_Ehdr, e_type), sizeof(Elf32_Half))
               : -1;
}

/* Tells whether the file is a copy of the granted one, or holds nothing but debug data. */
static bool is_copy_or_debug_data(int fd, const struct file_grant *grant)
{
    struct file_head head;
    return file_head_read(fd, &head) &&
           (!head.has_code || (head.id.size && build_id_equal(&head.id, &grant->build_id)));
}

static bool is_binary(int fd, const struct file_grant *grant)
{
    const int type = elf_type_at(fd, 0);
    return type != ET_CORE && (type >= 0 || elf_type_at(fd, grant->offset) >= 0);
}

/* The file must open by saying so, or a worker could ask for any text, such as a key. */
static bool is_generated_source(int fd)
{
    static const char opening[] = "/* Generated by ";
    char start[sizeof opening - 1];
    return pread(fd, start, sizeof start, 0) == sizeof start &&
           memcmp(start, opening, sizeof start) == 0;
}

/* Returns why the worker must not have this file, as an errno value, or 0. */
static int judge_file(int fd, const struct stat *status, const struct open_request *request,
                      const struct file_grant *grant)
{
    if (request->is_source ? !is_generated_source(fd) : !is_binary(fd, grant))
        return ENOEXEC;
    /* A path leads to a file without a name only through /proc, from any process's descriptors. */
    if (!status->st_nlink && request->kind <= OPEN_IN_TARGET)
        return ENOENT;
    const struct file_origin *origin = &grant->origins[request->origin];
    const bool may_have = !origin->tid || (status->st_mode & S_IROTH) ||
                          status->st_ino == grant->inode || belongs_to_user_of(origin, status) ||
                          is_copy_or_debug_data(fd, grant);
    return may_have ? 0 : ESTALE;
}

static int open_checked(const struct open_request *request, const struct file_grant *grant,
                        const struct lookup_settings *settings)
{
    AUTO_CLOSE const int found = find_requested(request, grant, settings);
    struct stat status;
    if (found < 0 || fstat(found, &status) != 0)
        return -1;
    const bool is_perf_map = request->kind == OPEN_PERF_MAP;
    if (!is_ordinary(found, &status) || (is_perf_map && !is_perf_map_of(grant, &status))) {
        errno = ENOEXEC;
        return -1;
    }
    const int fd = open_for_reading(found, request, settings);
    const int objection = fd < 0 || is_perf_map ? 0 : judge_file(fd, &status, request, grant);
    if (!objection)
        return fd;
    close(fd);
    errno = objection;
    return -1;
}

/* Opens a path that the opener has come by itself, so that no grant applies. */
static int open_own_find(const char *path)
{
    struct open_request request = {.kind = OPEN_PATH};
    errno = ENOENT;
    if (!path || strlen(path) >= sizeof request.path)
        return -1;
    memcpy(request.path, path, strlen(path));
    return open_checked(&request, &(struct file_grant){0}, &(struct lookup_settings){0});
}

static bool is_well_formed(const struct open_request *request, const struct file_grant *grant)
{
    return request->kind <= OPEN_FETCH_DEBUG && request->origin < COUNT_OF(grant->origins) &&
           request->debug_id.size <= sizeof request->debug_id.bytes &&
           (request->kind == OPEN_PERF_MAP) == (grant->file == FILE_IS_PERF_MAP) &&
           (request->origin == 0 || grant->origins[request->origin].tid);
}

static int open_requested(const struct open_request *request, const struct file_grant *grant,
                          const struct lookup_settings *settings, struct progress *progress)
{
    errno = EINVAL;
    if (!is_well_formed(request, grant))
        return -1;
    if (request->kind == OPEN_BY_BUILD_ID)
        return open_own_find(folder_search(open_own_find, grant, settings, progress));
    if (request->kind < OPEN_FETCH_BINARY)
        return open_checked(request, grant, settings);
    const bool debug = request->kind == OPEN_FETCH_DEBUG;
    char cached[PATH_MAX];
    errno = ENOENT;
    return settings->debuginfod && debuginfod_fetch(debug ? &request->debug_id : &grant->build_id,
                                                    debug, progress, cached)
               ? open_own_find(cached)
               : -1;
}

struct file_grant file_grant_for(const struct file *file, uint32_t index)
{
    return (struct file_grant){.file = index,
                               .origins = {file->origins[0], file->origins[1]},
                               .build_id = file->build_id,
                               .inode = file->inode,
                               .offset = file->offset};
}

struct opened_file open_directly(const struct open_request *request, const struct file_grant *grant,
                                 const struct lookup_settings *settings, struct progress *progress)
{
    const int fd = open_requested(request, grant, settings, progress);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0) {
        close_at_scope_end(&fd);
        return (struct opened_file){.fd = -1, .error = errno};
    }
    return (struct opened_file){.fd = fd,
                                .size = (uint64_t)status.st_size,
                                .inode = status.st_ino,
                                .modified = status.st_mtime};
}
