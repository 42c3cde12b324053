#include "object/folder_search.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "object/file_head.h"

enum { MOST_ENTRIES = 200000, MOST_DEPTH = 16 };

struct catalogue {
    struct catalogued {
        struct build_id id;
        uint64_t size;
        char *path;
    } * files;
    size_t count;
    checked_open *open_file;
    struct table cores_read;
    size_t folders_read, entries_seen;
};

static void add_file(struct catalogue *catalogue, const char *path)
{
    AUTO_CLOSE const int fd = catalogue->open_file(path);
    struct file_head head;
    struct stat status;
    if (fd >= 0 && file_head_read(fd, &head) && head.has_code && head.id.size &&
        fstat(fd, &status) == 0)
        *PUSH(catalogue->files, catalogue->count) =
            (struct catalogued){head.id, (uint64_t)status.st_size, text_copy(path)};
}

/* Links to folders are not followed, and other file systems are not entered: a sysroot may have
 * /proc or a hung mount in it. */
static void add_folder(struct catalogue *catalogue, const char *path, int depth,
                       struct progress *progress)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    struct stat here, status;
    const bool known = fstat(dirfd(folder), &here) == 0;
    for (const struct dirent *entry;
         known && catalogue->entries_seen++ < MOST_ENTRIES && (entry = readdir(folder));) {
        progress->beat++;
        if (text_among(entry->d_name, (const char *const[]){".", "..", NULL}) ||
            (entry->d_type == DT_DIR && !depth) ||
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        AUTO_FREE char *inner = text_format("%s/%s", path, entry->d_name);
        if (!S_ISDIR(status.st_mode))
            add_file(catalogue, inner);
        else if (depth && status.st_dev == here.st_dev)
            add_folder(catalogue, inner, depth - 1, progress);
    }
    closedir(folder);
}

static bool add_next_folder(struct catalogue *catalogue, uint32_t core,
                            const struct lookup_settings *settings, struct progress *progress)
{
    catalogue->entries_seen = 0;
    if (core && table_add_new(&catalogue->cores_read, core)) {
        AUTO_FREE char *folder = folder_of_core(settings, core);
        add_folder(catalogue, folder, 0, progress);
        return true;
    }
    const size_t index = catalogue->folders_read++;
    if (index < settings->debug_dir_count)
        add_folder(catalogue, settings->debug_dirs[index], MOST_DEPTH, progress);
    else if (index == settings->debug_dir_count && settings->sysroot)
        add_folder(catalogue, settings->sysroot, MOST_DEPTH, progress);
    else
        return false;
    return true;
}

/* Of several copies, the largest is the one that was stripped least. */
static const char *find(const struct catalogue *catalogue, const struct build_id *id)
{
    const struct catalogued *best = NULL;
    for (size_t i = 0; i < catalogue->count; i++)
        if (build_id_equal(&catalogue->files[i].id, id) &&
            (!best || catalogue->files[i].size > best->size))
            best = &catalogue->files[i];
    return best ? best->path : NULL;
}

char *folder_of_core(const struct lookup_settings *settings, uint32_t core)
{
    const char *path = settings->inputs[core - 1];
    const size_t length = (size_t)(path_base_name(path) - path);
    return length ? text_copy_part(path, length) : text_copy(".");
}

const char *folder_search(checked_open *open_file, const struct file_grant *grant,
                          const struct lookup_settings *settings, struct progress *progress)
{
    static struct catalogue catalogue;
    catalogue.open_file = open_file;
    const char *path = find(&catalogue, &grant->build_id);
    while (!path && add_next_folder(&catalogue, grant->origins[0].core, settings, progress))
        path = find(&catalogue, &grant->build_id);
    return path;
}
