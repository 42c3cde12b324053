#include "core/write/mappings.h"

#include <errno.h>
#include <unistd.h>

/* Listing fewer mappings than this adds under a millisecond to the pause. */
enum { MANY_MAPPINGS = 1000 };

/* The line ends at `end`, with its newline. Most sizes are 0, and need no line then. */
static bool is_wanted_line(const char *line, const char *end)
{
    static const char *const details[] = {"VmFlags:",         "Swap:", "Rss:", "Shared_",
                                          "Private_Hugetlb:", NULL};
    static const char nothing[] = " 0 kB\n";
    const size_t tail = strlen(nothing);
    if (*line < 'A' || *line > 'Z')
        return true;
    return text_starts_with(line, "Anonymous:") ||
           (!((size_t)(end - line) > tail && memcmp(end + 1 - tail, nothing, tail) == 0) &&
            text_starts_with_any(line, details));
}

/* smaps has a kilobyte of text for each mapping, so unwanted lines are dropped while it is read. */
static bool read_smaps(struct core_job *job)
{
    enum { STEP = 16 << 10 };
    struct buffer *text = &job->maps.text;
    maps_deinit(&job->maps);
    AUTO_CLOSE const int fd = proc_open(proc_path(job->remote.folder, job->remote.tid, "smaps"));
    ssize_t got = -1;
    size_t kept = 0;
    while (fd >= 0 && job_beat(job) && (got = read(fd, buffer_reserve(text, STEP), STEP)) > 0) {
        text->size += (size_t)got;
        const char *line = buffer_text(text) + kept;
        for (const char *end; (end = strchr(line, '\n')); line = end + 1) {
            const size_t length = is_wanted_line(line, end) ? (size_t)(end + 1 - line) : 0;
            memmove(text->data + kept, line, length);
            kept += length;
        }
        text->size = kept + strlen(line);
        memmove(text->data + kept, line, text->size - kept);
    }
    maps_parse(&job->maps);
    return got == 0;
}

static bool read_plain_maps(struct core_job *job)
{
    if (!proc_read_maps(job->remote.folder, job->remote.tid, "maps", &job->maps))
        return false;
    for (size_t i = 0; i < job->maps.count; i++) {
        struct map_entry *entry = &job->maps.entries[i];
        entry->has_private_pages = entry->writable;
    }
    return true;
}

static bool same_mapping(const struct map_entry *a, const struct map_entry *b)
{
    return a->start == b->start && a->end == b->end && a->offset == b->offset &&
           a->inode == b->inode && a->readable == b->readable && a->writable == b->writable &&
           a->executable == b->executable && a->shared == b->shared;
}

/* smaps walks every page table, which would be most of a mini core's pause. So mappings that have
 * not moved keep the flags that were read before the hold. */
static bool refresh_maps(struct core_job *job)
{
    struct maps old = job->maps;
    job->maps = (struct maps){0};
    const bool whole = read_plain_maps(job);
    for (size_t i = 0, o = 0; i < job->maps.count; i++) {
        struct map_entry *entry = &job->maps.entries[i];
        while (o < old.count && old.entries[o].end <= entry->start)
            o++;
        if (o < old.count && old.entries[o].start <= entry->start &&
            old.entries[o].inode == entry->inode) {
            entry->dont_dump = old.entries[o].dont_dump;
            entry->is_io = old.entries[o].is_io;
            entry->is_ordinary = old.entries[o].is_ordinary;
            entry->has_fault_handler = old.entries[o].has_fault_handler;
            entry->has_guard_pages = old.entries[o].has_guard_pages;
            entry->is_hugetlb = old.entries[o].is_hugetlb;
            entry->forked_size = old.entries[o].forked_size;
            entry->resident_size =
                same_mapping(entry, &old.entries[o]) ? old.entries[o].resident_size : 0;
        }
    }
    maps_deinit(&old);
    return whole;
}

/* The smaps from just before a precopy's hold are good enough if no mapping has changed since.
 * Memory that had never been written may have been by now, so it is saved as if it had. */
static bool keep_recent_smaps(struct core_job *job)
{
    enum { LARGEST_FILE_ON_SUSPICION = 1 << 20 };
    struct maps now = {0};
    bool same = proc_read_maps(job->remote.folder, job->remote.tid, "maps", &now) &&
                now.count == job->maps.count;
    for (size_t i = 0; same && i < now.count; i++) {
        struct map_entry *entry = &job->maps.entries[i];
        const bool suspect = entry->writable && !entry->shared && !entry->has_private_pages;
        same = same_mapping(entry, &now.entries[i]) &&
               !(suspect && entry->inode && entry->end - entry->start > LARGEST_FILE_ON_SUSPICION);
        entry->has_private_pages |= suspect;
    }
    maps_deinit(&now);
    return same;
}

/* A mini core needs only modules and what the threads point at. So the list from before the hold
 * serves, unless code was loaded or dropped, or a thread has a stack that the list lacks. */
static bool old_list_serves_mini(const struct core_job *job)
{
    struct proc_status status;
    bool serves = job->maps.count >= MANY_MAPPINGS &&
                  proc_read_status(job->remote.folder, job->remote.tid, &status) &&
                  status.code_kib == job->code_kib && status.stack_kib == job->stack_kib;
    for (size_t i = 0; serves && i < job->thread_count; i++) {
        const struct core_thread *thread = &job->threads[i];
        const struct map_entry *stack = maps_find(&job->maps, thread->sp);
        const struct map_entry *data = maps_find(&job->maps, thread->thread_pointer);
        serves = stack && stack->writable && (!thread->thread_pointer || (data && data->writable));
    }
    return serves;
}

static bool check_reading(struct core_job *job, bool whole)
{
    job->maps_version++;
    if (!whole && errno != ESRCH && errno != ENOENT)
        return job_fail(job, "cannot read its mappings: %s", strerror(errno));
    return (whole && job->maps.count) || job_fail_exited(job);
}

bool mappings_read(struct core_job *job)
{
    struct proc_status status = {0};
    proc_read_status(job->remote.folder, job->remote.tid, &status);
    job->code_kib = status.code_kib;
    job->stack_kib = status.stack_kib;
    return check_reading(job, read_smaps(job) || (errno == ENOENT && read_plain_maps(job)));
}

bool mappings_refresh(struct core_job *job)
{
    if (job->request.mode == CORE_MINI)
        return old_list_serves_mini(job) || check_reading(job, refresh_maps(job));
    return (job->precopy && keep_recent_smaps(job)) || mappings_read(job);
}
