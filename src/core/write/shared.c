#include "core/write/shared.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/pool.h"

#define SYSTEM_V_PREFIX "/SYSV"

struct memory_file {
    uint64_t device, inode;
    bool is_system_v; /* its inode is the segment's id, which may be another file's inode too */
    bool is_found, needs_others;
    char *path; /* a way to it other than map_files, or NULL */
    struct range_list used_by_others;
};

struct shared_memory {
    /* The mounts that have no device of their own and yet are not memory, such as NFS or btrfs. */
    struct table other_mounts;
    struct table leased_inodes;
    struct memory_file *files;
    size_t file_count;
    struct table file_by_inode;
    pthread_mutex_t lock; /* for `used_by_others`, while the others are asked */
};

void shared_free(struct shared_memory *shared)
{
    if (!shared)
        return;
    for (size_t i = 0; i < shared->file_count; i++) {
        free(shared->files[i].path);
        free(shared->files[i].used_by_others.ranges);
    }
    free(shared->files);
    table_deinit(&shared->other_mounts);
    table_deinit(&shared->leased_inodes);
    table_deinit(&shared->file_by_inode);
    free(shared);
}

static struct memory_file *find_file(const struct shared_memory *shared, uint64_t device,
                                     uint64_t inode, const char *path)
{
    for (size_t cursor = 0, i;
         (i = table_next(&shared->file_by_inode, inode, &cursor)) != NOT_FOUND;)
        if (shared->files[i].device == device &&
            shared->files[i].is_system_v == text_starts_with(path, SYSTEM_V_PREFIX))
            return &shared->files[i];
    return NULL;
}

static struct memory_file *file_of(const struct shared_memory *shared,
                                   const struct map_entry *entry)
{
    return find_file(shared, entry->device, entry->inode, entry->path);
}

static void list_other_mounts(const struct remote *remote, struct shared_memory *shared)
{
    static const char *const in_memory[] = {" - tmpfs ",  " - devtmpfs ",  " - ramfs ",
                                            " - rootfs ", " - hugetlbfs ", NULL};
    AUTO_BUFFER struct buffer text = {0};
    proc_read_all(proc_path(remote->folder, remote->tid, "mountinfo"), &text, LIMIT_STREAM);
    char *rest = buffer_text(&text);
    for (char *line; (line = strsep(&rest, "\n"));) {
        /* The third field is the device, and the type follows a lone dash. */
        const char *colon = strchr(line, ':');
        if (colon && colon - line > 2 && text_starts_with(colon - 2, " 0:") &&
            !text_starts_with_any(strstr(line, " - "), in_memory))
            table_add(&shared->other_mounts, makedev(0, (unsigned)strtoul(colon + 1, NULL, 10)), 0);
    }
}

/* The kernel's own mounts, for memfds and anonymous shared memory, are in no list. A program or a
 * library has no holes to speak of, wherever it lies. */
bool shared_is_behind(const struct core_job *job, const struct map_entry *entry)
{
    return entry->device && major(entry->device) == 0 &&
           table_find(&job->shared->other_mounts, entry->device) == NOT_FOUND &&
           (entry->shared ||
            (map_entry_is_file(entry) && !process_module_at(job->process, entry->start)));
}

/* Opening a file breaks a write lease on it, which sends its holder a signal that kills by default.
 * A line is "1: LEASE  ACTIVE    WRITE 812 00:1a:4711 0 EOF". */
static void list_leases(struct shared_memory *shared)
{
    AUTO_BUFFER struct buffer text = {0};
    proc_read_all((struct proc_path){AT_FDCWD, "/proc/locks"}, &text, LIMIT_STREAM);
    char *rest = buffer_text(&text);
    for (const char *line; (line = strsep(&rest, "\n"));)
        if ((strstr(line, " LEASE ") || strstr(line, " DELEG ")) && strrchr(line, ':'))
            table_add_new(&shared->leased_inodes, strtoull(strrchr(line, ':') + 1, NULL, 10));
}

/* The file is opened for reading once it is proven to be the right one, since a path of the
 * target's may lead anywhere. Of the memory file systems, only tmpfs tells its holes. */
static int open_if_mapped(const struct core_job *job, const char *path,
                          const struct map_entry *entry)
{
    if (table_find(&job->shared->leased_inodes, entry->inode) != NOT_FOUND)
        return -1;
    AUTO_CLOSE const int handle = openat(AT_FDCWD, path, O_PATH | O_CLOEXEC);
    struct statfs system;
    struct stat status;
    if (handle < 0 || fstat(handle, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_dev != entry->device || status.st_ino != entry->inode ||
        (!major(entry->device) && (fstatfs(handle, &system) != 0 || system.f_type != TMPFS_MAGIC)))
        return -1;
    AUTO_FREE char *self = text_format("/proc/self/fd/%d", handle);
    return openat(AT_FDCWD, self, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

int shared_open(const struct core_job *job, const struct map_entry *entry)
{
    AUTO_FREE char *link = text_format("/proc/%" PRId32 "/map_files/%" PRIx64 "-%" PRIx64,
                                       job->remote.tid, entry->start, entry->end);
    const struct memory_file *file = file_of(job->shared, entry);
    return open_if_mapped(job, file && file->path ? file->path : link, entry);
}

int shared_open_on_disk(const struct core_job *job, const struct map_entry *entry)
{
    /* Other file systems may have a server that does not answer, and that may be the target. */
    if (!major(entry->device) || !map_entry_is_file(entry) || job->request.mode == CORE_MINI)
        return -1;
    const int file = shared_open(job, entry);
    AUTO_FREE char *path = text_format("/proc/%" PRId32 "/root%s", job->remote.tid, entry->path);
    return file >= 0 || entry->deleted ? file : open_if_mapped(job, path, entry);
}

static bool can_open(const struct core_job *job, const struct map_entry *entry)
{
    AUTO_CLOSE const int fd = shared_open(job, entry);
    return fd >= 0;
}

/* map_files takes CAP_SYS_ADMIN, but the process may have a descriptor for the same file. */
static void find_descriptors(const struct remote *remote, const struct shared_memory *shared)
{
    struct id_list descriptors = {0};
    proc_list(proc_path(remote->folder, remote->tid, "fd"), LIMIT_MAPPINGS, &descriptors);
    for (size_t i = 0; i < descriptors.count; i++) {
        const int32_t descriptor = descriptors.ids[i];
        struct stat status;
        if (!proc_stat_target(proc_descriptor_path(remote->folder, remote->tid, "fd", descriptor),
                              &status))
            continue;
        struct memory_file *file = find_file(shared, status.st_dev, status.st_ino, "");
        if (file && !file->is_found)
            text_replace(&file->path,
                         text_format("/proc/%" PRId32 "/fd/%" PRId32, remote->tid, descriptor));
    }
    free(descriptors.ids);
}

/* Returns whether the file can be opened. */
static bool add_file(struct core_job *job, const struct map_entry *entry)
{
    struct shared_memory *shared = job->shared;
    table_add(&shared->file_by_inode, entry->inode, shared->file_count);
    struct memory_file *file = PUSH(shared->files, shared->file_count);
    *file = (struct memory_file){.device = entry->device,
                                 .inode = entry->inode,
                                 .is_system_v = text_starts_with(entry->path, SYSTEM_V_PREFIX)};
    file->is_found = can_open(job, entry);
    if (!file->is_found && !entry->deleted) {
        file->path = text_format("/proc/%" PRId32 "/root%s", job->remote.tid, entry->path);
        file->is_found = can_open(job, entry);
    }
    return file->is_found;
}

void shared_find_files(struct core_job *job)
{
    shared_free(job->shared);
    struct shared_memory *shared = job->shared = ALLOCATE(struct shared_memory, 1);
    pthread_mutex_init(&shared->lock, NULL);
    list_other_mounts(&job->remote, shared);
    const struct map_entry *const past = job->maps.entries + job->maps.count;
    /* The list of locks takes the kernel some milliseconds, which most mini cores can save. */
    bool opens_files = job->request.mode != CORE_MINI;
    for (const struct map_entry *entry = job->maps.entries; entry < past; entry++)
        opens_files |= shared_is_behind(job, entry);
    if (opens_files)
        list_leases(shared);
    bool all_found = true;
    for (const struct map_entry *entry = job->maps.entries; entry < past && job_beat(job); entry++)
        if (shared_is_behind(job, entry) && !map_entry_is_device(entry) && !file_of(shared, entry))
            all_found &= add_file(job, entry);
    if (all_found)
        return;
    find_descriptors(&job->remote, shared);
    for (const struct map_entry *entry = job->maps.entries; entry < past && job_beat(job);
         entry++) {
        struct memory_file *file = file_of(shared, entry);
        if (file && !file->is_found && entry->resident_size < entry->end - entry->start)
            file->needs_others |= !can_open(job, entry);
    }
}

const struct range_list *shared_used_by_others(const struct core_job *job,
                                               const struct map_entry *entry)
{
    static const struct range_list none;
    const struct memory_file *file = file_of(job->shared, entry);
    return file ? &file->used_by_others : &none;
}

struct inquiry {
    struct pool_job pool_job;
    const struct core_job *job;
    struct id_list pids;
};

static void add_used_pages(struct shared_memory *shared, struct memory_file *file,
                           struct pagemap *pagemap, const struct map_entry *entry)
{
    const uint64_t origin = entry->start - entry->offset;
    struct range_list used = {0};
    struct page_runs found = {.scanned = entry->start};
    for (bool answers = true; answers && found.scanned < entry->end; found.count = 0) {
        pool_call_begin();
        answers = pagemap_find_used(pagemap, entry->end, &found);
        pool_call_end();
        for (size_t i = 0; i < found.count; i++)
            range_list_add(
                &used, (struct range){found.runs[i].start - origin, found.runs[i].end - origin});
    }
    pthread_mutex_lock(&shared->lock);
    for (size_t i = 0; i < used.count; i++)
        range_list_add(&file->used_by_others, used.ranges[i]);
    range_list_merge(&file->used_by_others);
    pthread_mutex_unlock(&shared->lock);
    free(used.ranges);
}

static void ask_process(struct pool_job *pool_job, size_t index)
{
    const struct inquiry *inquiry = CONTAINER_OF(pool_job, struct inquiry, pool_job);
    const struct core_job *job = inquiry->job;
    const int32_t pid = inquiry->pids.ids[index];
    AUTO_CLOSE const int folder = pid == job->process->pid ? -1 : proc_open_threads(pid);
    AUTO_CLOSE const int fd = folder < 0 ? -1 : proc_open(proc_path(folder, pid, "pagemap"));
    struct pagemap pagemap = {.fd = fd, .page = job->page};
    struct maps maps = {0};
    if (fd >= 0)
        proc_read_maps(folder, pid, "maps", &maps);
    for (size_t i = 0; i < maps.count; i++) {
        /* A page in a private mapping may be that process's own copy. */
        const struct map_entry *entry = &maps.entries[i];
        struct memory_file *file = entry->shared ? file_of(job->shared, entry) : NULL;
        /* Each IPC namespace numbers its System V segments anew. */
        if (file && file->needs_others &&
            (!file->is_system_v ||
             proc_same_namespace(proc_path(job->remote.folder, job->remote.tid, "ns/ipc"),
                                 proc_path(folder, pid, "ns/ipc"))))
            add_used_pages(job->shared, file, &pagemap, entry);
    }
    maps_deinit(&maps);
}

void shared_ask_others(struct core_job *job)
{
    bool needed = false;
    for (size_t i = 0; i < job->shared->file_count; i++)
        needed |= job->shared->files[i].needs_others;
    /* A mini core keeps little more than stacks, which their own process has touched. */
    if (!needed || job->request.mode == CORE_MINI)
        return;
    /* This is no step, since a stranger that does not answer must not fail the core. */
    struct inquiry inquiry = {.pool_job.run = ask_process, .job = job};
    proc_list(PROC_ROOT, SIZE_MAX, &inquiry.pids);
    pool_run(&inquiry.pool_job, inquiry.pids.count, job->request.deadline);
    free(inquiry.pids.ids);
}
