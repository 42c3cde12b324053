#include "object/folder_search.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "elf/header.h"

enum { MOST_ENTRIES = 200000, MOST_DEPTH = 16, HEAD_SIZE = 4096 };

struct catalogue {
    struct catalogued {
        struct build_id id;
        uint64_t size;
        char *path;
    } * files;
    size_t count;
    size_t folders_read, entries_seen;
};

static struct span read_part(int fd, uint64_t offset, uint64_t size, uint8_t bytes[HEAD_SIZE])
{
    const ssize_t got = pread(fd, bytes, min_size(size, HEAD_SIZE), (off_t)offset);
    return (struct span){bytes, got < 0 ? 0 : (size_t)got};
}

/* A separate debug file has the binary's build-id too, but its entry point is not in the file. */
static bool read_binary_id(int fd, struct build_id *id)
{
    uint8_t head_bytes[HEAD_SIZE], notes[HEAD_SIZE];
    const struct span head = read_part(fd, 0, HEAD_SIZE, head_bytes);
    struct elf_header header;
    if (!elf_header_parse(head, &header) || header.type == ET_CORE)
        return false;
    bool has_code = false;
    struct elf_segment segment;
    for (size_t i = 0; elf_segment_parse(head, &header, i, &segment); i++) {
        has_code |= segment.type == PT_LOAD && (segment.flags & PF_X) &&
                    segment.file_size > segment.memory_size / 2;
        if (segment.type == PT_NOTE && !id->size)
            elf_notes_build_id(read_part(fd, segment.offset, segment.file_size, notes),
                               segment.alignment, id);
    }
    return has_code && id->size;
}

static void add_file(struct catalogue *catalogue, const char *path,
                     const struct lookup_settings *settings, struct progress *progress)
{
    struct open_request request = {.kind = OPEN_PATH};
    if (strlen(path) >= sizeof request.path)
        return;
    memcpy(request.path, path, strlen(path));
    const struct opened_file opened = open_directly(&request, settings, progress);
    struct build_id id = {0};
    if (opened.fd >= 0 && read_binary_id(opened.fd, &id))
        *PUSH(catalogue->files, catalogue->count) =
            (struct catalogued){id, opened.size, text_copy(path)};
    close_at_scope_end(&opened.fd);
}

/* Links to folders are not followed, and other file systems are not entered: a sysroot may have
 * /proc or a hung mount in it. */
static void add_folder(struct catalogue *catalogue, const char *path, int depth,
                       const struct lookup_settings *settings, struct progress *progress)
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
            add_file(catalogue, inner, settings, progress);
        else if (depth && status.st_dev == here.st_dev)
            add_folder(catalogue, inner, depth - 1, settings, progress);
    }
    closedir(folder);
}

static bool add_next_folder(struct catalogue *catalogue, const struct lookup_settings *settings,
                            struct progress *progress)
{
    const size_t index = catalogue->folders_read++, cores = settings->core_count;
    catalogue->entries_seen = 0;
    if (index < cores)
        add_folder(catalogue, settings->cores[index].folder, 0, settings, progress);
    else if (index - cores < settings->debug_dir_count)
        add_folder(catalogue, settings->debug_dirs[index - cores], MOST_DEPTH, settings, progress);
    else if (index - cores == settings->debug_dir_count && settings->sysroot)
        add_folder(catalogue, settings->sysroot, MOST_DEPTH, settings, progress);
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

const char *folder_search(const struct build_id *id, const struct lookup_settings *settings,
                          struct progress *progress)
{
    static struct catalogue catalogue;
    const char *path = find(&catalogue, id);
    while (!path && add_next_folder(&catalogue, settings, progress))
        path = find(&catalogue, id);
    return path;
}
