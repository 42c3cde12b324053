#include "base/budget.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <malloc.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/bytes.h"

#define TIGHT_HEADROOM (UINT64_C(256) << 20)
/* Saved bytes are copied twice more on their way to a worker, so they get a small share. */
enum { SAVED_SHARE = 12, WORKERS_SHARE = 2, FILE_SHARE = 2 };

enum { LARGEST_FILE = 32 << 10, HEAP_STEP = 4 << 20 };

struct cgroup_files {
    const char *mount, *limit, *throttle, *usage, *inactive_key, *active_key;
};

static uint64_t headroom = UINT64_MAX;
static _Alignas(8) _Atomic int64_t saved;
static uint64_t worker_limit;

static bool read_file(const char *folder, const char *name, struct buffer *text)
{
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    AUTO_CLOSE const int fd = openat(AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    /* The kernel hands each of these files over in one piece. */
    text->size = 0;
    const ssize_t size = fd < 0 ? -1 : read(fd, buffer_reserve(text, LARGEST_FILE), LARGEST_FILE);
    text->size = size > 0 ? (size_t)size : 0;
    return size >= 0;
}

static uint64_t number_after(struct buffer *text, const char *key)
{
    const char *found = strstr(buffer_text(text), key);
    return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

/* Version 2 writes no limit as "max", and version 1 as a huge number. */
static uint64_t read_limit(const char *folder, const char *name, struct buffer *text)
{
    const uint64_t limit = name && read_file(folder, name, text) ? number_after(text, "") : 0;
    return limit && !(limit >> 60) ? limit : UINT64_MAX;
}

static uint64_t headroom_in(const struct cgroup_files *files, const char *folder)
{
    AUTO_BUFFER struct buffer text = {0};
    /* Past memory.high nothing is killed, but every process of the cgroup is slowed to a crawl. */
    const uint64_t limit = min_u64(read_limit(folder, files->limit, &text),
                                   read_limit(folder, files->throttle, &text));
    if (limit == UINT64_MAX || !read_file(folder, files->usage, &text))
        return UINT64_MAX;
    uint64_t used = number_after(&text, "");
    /* The kernel drops cached files before it kills. Half of the active ones are left to their
     * users. */
    if (limit - min_u64(used, limit) < 4 * TIGHT_HEADROOM &&
        read_file(folder, "memory.stat", &text))
        used -= min_u64(used, number_after(&text, files->inactive_key) +
                                  number_after(&text, files->active_key) / 2);
    return limit - min_u64(used, limit);
}

/* Any ancestor may have the tighter limit. In a container, only the top of the path may exist. */
static uint64_t headroom_along(const struct cgroup_files *files, const char *path)
{
    AUTO_FREE char *folder = text_format("%s%s/", files->mount, strcmp(path, "/") ? path : "");
    uint64_t least = UINT64_MAX;
    for (char *slash; (slash = strrchr(folder + strlen(files->mount), '/'));) {
        *slash = '\0';
        least = min_u64(least, headroom_in(files, folder));
    }
    return least;
}

static uint64_t measure_headroom(void)
{
    static const struct cgroup_files version_1 = {.mount = "/sys/fs/cgroup/memory",
                                                  .limit = "memory.limit_in_bytes",
                                                  .usage = "memory.usage_in_bytes",
                                                  .inactive_key = "\ntotal_inactive_file ",
                                                  .active_key = "\ntotal_active_file "};
    static const struct cgroup_files version_2 = {.mount = "/sys/fs/cgroup",
                                                  .limit = "memory.max",
                                                  .throttle = "memory.high",
                                                  .usage = "memory.current",
                                                  .inactive_key = "\ninactive_file ",
                                                  .active_key = "\nactive_file "};

    AUTO_BUFFER struct buffer text = {0};
    char *rest = read_file("/proc/self", "cgroup", &text) ? buffer_text(&text) : NULL;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        const char *controller = strstr(line, ":memory:");
        if (controller)
            return headroom_along(&version_1, controller + strlen(":memory:"));
        if (text_starts_with(line, "0::"))
            return headroom_along(&version_2, line + strlen("0::"));
    }
    return UINT64_MAX;
}

void budget_init(void)
{
    AUTO_CLOSE const int score = openat(AT_FDCWD, "/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (score >= 0)
        (void)!write(score, "1000", 4);
    headroom = measure_headroom();
#ifdef M_TOP_PAD
    /* glibc grows a thread's heap a page at a time, and each step stalls the other threads. */
    if (!budget_is_tight())
        mallopt(M_TOP_PAD, HEAP_STEP);
#endif
}

uint64_t budget_headroom(void)
{
    return headroom;
}

bool budget_is_tight(void)
{
    return headroom < TIGHT_HEADROOM;
}

void budget_note_saved(int64_t change)
{
    atomic_fetch_add_explicit(&saved, change, memory_order_relaxed);
}

size_t budget_allows(size_t wanted)
{
    const uint64_t share = headroom / SAVED_SHARE;
    return min_size(share - min_u64(saved > 0 ? (uint64_t)saved : 0, share), wanted);
}

static uint64_t available_on_machine(void)
{
    AUTO_BUFFER struct buffer text = {0};
    const uint64_t kibibytes =
        read_file("/proc", "meminfo", &text) ? number_after(&text, "\nMemAvailable:") : 0;
    return kibibytes ? kibibytes * 1024 : UINT64_MAX;
}

static bool is_memory_file(int fd, struct stat *status)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 &&
           ((uint32_t)system.f_type == TMPFS_MAGIC || (uint32_t)system.f_type == RAMFS_MAGIC) &&
           fstat(fd, status) == 0 && S_ISREG(status->st_mode);
}

static uint64_t occupied(const struct stat *status)
{
    enum { STAT_BLOCK = 512 };
    return (uint64_t)status->st_blocks * STAT_BLOCK;
}

uint64_t budget_for_file(int fd)
{
    struct stat status;
    if (!is_memory_file(fd, &status))
        return UINT64_MAX;
    /* It is measured anew, since our earlier files have taken some. */
    return occupied(&status) + min_u64(measure_headroom(), available_on_machine()) / FILE_SHARE;
}

bool budget_file_fits(int fd, uint64_t budget, uint64_t size)
{
    struct stat status;
    return budget == UINT64_MAX || (fstat(fd, &status) == 0 && occupied(&status) + size <= budget);
}

void budget_note_mapped(int64_t change)
{
    struct rlimit limit;
    if (!worker_limit || getrlimit(RLIMIT_DATA, &limit) != 0)
        return;
    worker_limit += (uint64_t)change;
    limit.rlim_cur = (rlim_t)min_u64(worker_limit, limit.rlim_max);
    setrlimit(RLIMIT_DATA, &limit);
}

void budget_limit_worker(size_t workers)
{
    AUTO_BUFFER struct buffer status = {0};
    if (headroom == UINT64_MAX || !read_file("/proc/self", "status", &status))
        return;
    worker_limit = number_after(&status, "\nVmData:") * 1024 + headroom / WORKERS_SHARE / workers;
    budget_note_mapped(0);
}
