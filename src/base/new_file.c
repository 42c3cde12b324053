#include "base/new_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    MAX_LINKS = 8,
    UNTRUSTED_PATH = EKEYREJECTED /* an errno value that no file operation gives */
};

bool new_file_failed(const struct new_file *file, struct error *error)
{
    if (errno == UNTRUSTED_PATH)
        return error_set(error,
                         "will not write %s: it leads through another user's link or special file",
                         file->path);
    return error_set(error, "cannot write %s: %s", file->path, strerror(errno));
}

static bool is_trusted(const struct stat *status)
{
    return status->st_uid == 0 || status->st_uid == geteuid();
}

static bool in_proc(int folder)
{
    struct statfs system;
    return fstatfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/* Whether a link or a special file in this folder could be another user's trap. */
static bool is_untrusted_entry(int folder, const struct stat *entry)
{
    struct stat status;
    const bool folder_is_safe = fstat(folder, &status) == 0 && is_trusted(&status) &&
                                !(status.st_mode & (S_IWGRP | S_IWOTH));
    return !is_trusted(entry) && !folder_is_safe && !in_proc(folder);
}

static char *read_link(int folder, const char *name)
{
    char target[PATH_MAX];
    const ssize_t length = readlinkat(folder, name, target, sizeof target);
    return length < 0 ? NULL : text_copy_part(target, (size_t)length);
}

static int open_folder(int from, const char *path, int links);

static int enter_folder(int folder, const char *name, int links)
{
    const int flags = O_PATH | O_CLOEXEC;
    if (in_proc(folder))
        return openat(folder, name, flags | O_DIRECTORY);
    AUTO_CLOSE const int entry = openat(folder, name, flags | O_NOFOLLOW);
    struct stat status;
    if (entry < 0 || fstat(entry, &status) != 0)
        return -1;
    if (!S_ISLNK(status.st_mode))
        return openat(folder, name, flags | O_DIRECTORY | O_NOFOLLOW);
    if (links == MAX_LINKS || is_untrusted_entry(folder, &status)) {
        errno = links == MAX_LINKS ? ELOOP : UNTRUSTED_PATH;
        return -1;
    }
    AUTO_FREE char *target = read_link(entry, "");
    return target ? open_folder(folder, target, links + 1) : -1;
}

/* Opens the path one component at a time, so that each symbolic link on the way is checked. */
static int open_folder(int from, const char *path, int links)
{
    AUTO_FREE char *copy = text_copy(path);
    char *rest = copy;
    int folder = openat(from, *path == '/' ? "/" : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (const char *name; folder >= 0 && (name = strsep(&rest, "/"));) {
        if (*name) {
            AUTO_CLOSE const int parent = folder;
            folder = enter_folder(parent, name, links);
        }
    }
    return folder;
}

/* Sets `file->folder` and `file->name` from `path`. A relative path starts at the previous
 * `file->folder`, if there is one. */
static bool locate(struct new_file *file, const char *path)
{
    const char *name = path_base_name(path);
    AUTO_FREE char *parent = text_copy_part(path, (size_t)(name - path));
    AUTO_CLOSE const int from = file->folder;
    file->folder = open_folder(from < 0 ? AT_FDCWD : from, parent, 0);
    text_replace(&file->name, text_copy(*name ? name : "."));
    return file->folder >= 0;
}

/* Appends, since /dev/stdout may stand for a file that already holds output. */
static bool open_in_place(struct new_file *file, int flags)
{
    AUTO_CLOSE const int folder = file->folder;
    file->folder = -1;
    file->fd = openat(folder, file->name, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC | flags);
    return file->fd >= 0;
}

static char *temporary_name(void)
{
    return text_format(".ustack-%d-%" PRIx64, getpid(), (uint64_t)clock_wall());
}

static bool open_unnamed(struct new_file *file)
{
    const mode_t mode = S_IRUSR | S_IWUSR;
    /* O_TMPFILE is used only if /proc is there, since the file gets its name through /proc. */
    if (access("/proc/self/fd", F_OK) == 0)
        file->fd = openat(file->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (file->fd < 0) {
        file->temporary = temporary_name();
        file->fd =
            openat(file->folder, file->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    }
    return file->fd >= 0;
}

static bool follow_link(struct new_file *file)
{
    AUTO_FREE char *target = read_link(file->folder, file->name);
    return target && locate(file, target);
}

bool new_file_open(struct new_file *file, const char *path, struct error *error)
{
    *file = (struct new_file){.fd = -1, .folder = -1};
    if (strcmp(path, "-") == 0) {
        file->path = text_copy("standard output");
        file->fd = dup(STDOUT_FILENO);
        return file->fd >= 0 || new_file_failed(file, error);
    }
    file->path = text_copy(path);
    bool found = locate(file, path);
    for (int links = 0; found && links < MAX_LINKS; links++) {
        struct stat old;
        if (fstatat(file->folder, file->name, &old, AT_SYMLINK_NOFOLLOW) != 0)
            return (errno == ENOENT && open_unnamed(file)) || new_file_failed(file, error);
        if (S_ISREG(old.st_mode))
            return open_unnamed(file) || new_file_failed(file, error);
        if (in_proc(file->folder))
            return open_in_place(file, 0) || new_file_failed(file, error);
        if (!S_ISDIR(old.st_mode) && is_untrusted_entry(file->folder, &old)) {
            errno = UNTRUSTED_PATH;
            return new_file_failed(file, error);
        }
        if (!S_ISLNK(old.st_mode))
            return open_in_place(file, O_NOFOLLOW) || new_file_failed(file, error);
        found = follow_link(file);
    }
    if (found)
        errno = ELOOP;
    return new_file_failed(file, error);
}

static bool link_unnamed(const struct new_file *file, const char *name)
{
    AUTO_FREE char *self = text_format("/proc/self/fd/%d", file->fd);
    return linkat(AT_FDCWD, self, file->folder, name, AT_SYMLINK_FOLLOW) == 0;
}

static bool give_name(struct new_file *file)
{
    if (!file->temporary) {
        if (link_unnamed(file, file->name))
            return true;
        /* Only rename can replace a file in one step. */
        file->temporary = temporary_name();
        if (!link_unnamed(file, file->temporary))
            return false;
    }
    if (renameat(file->folder, file->temporary, file->folder, file->name) != 0)
        return false;
    text_replace(&file->temporary, NULL);
    return true;
}

bool new_file_commit(struct new_file *file, bool synced, struct error *error)
{
    if (synced && fsync(file->fd) != 0 && errno != EINVAL && errno != EROFS)
        return new_file_failed(file, error);
    if (file->folder < 0)
        return true;
    /* A network file system reports a full disk only at a close. */
    if (close(dup(file->fd)) != 0 || !give_name(file))
        return new_file_failed(file, error);
    if (synced) {
        AUTO_CLOSE const int folder = openat(file->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (folder >= 0)
            fsync(folder);
    }
    return true;
}

void new_file_deinit(struct new_file *file)
{
    if (file->temporary && file->fd >= 0)
        unlinkat(file->folder, file->temporary, 0);
    close_at_scope_end(&file->fd);
    close_at_scope_end(&file->folder);
    free(file->path);
    free(file->name);
    free(file->temporary);
    *file = (struct new_file){.fd = -1, .folder = -1};
}
