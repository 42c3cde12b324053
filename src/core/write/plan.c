/* Decides which memory goes into a core, and where. */
#include <errno.h>
#include <unistd.h>

#include "core/write/precopy.h"
#include "elf/header.h"

/* The bits of /proc/PID/coredump_filter. */
enum {
    ANONYMOUS_PRIVATE = 1 << 0,
    ANONYMOUS_SHARED = 1 << 1,
    FILE_PRIVATE = 1 << 2,
    FILE_SHARED = 1 << 3,
    ELF_HEADERS = 1 << 4,
    HUGE_PRIVATE = 1 << 5,
    HUGE_SHARED = 1 << 6,
};

/* A stream cannot have holes, so there an untouched stretch of this size ends a segment. */
#define GAP_IN_STREAM (UINT64_C(1) << 20)
/* A file can have holes, but file systems limit even its apparent size, so there an untouched
 * stretch of this size ends a segment. */
#define GAP_IN_FILE (UINT64_C(128) << 30)

static bool is_wanted_line(const char *line)
{
    return *line < 'A' || *line > 'Z' || text_starts_with(line, "VmFlags:") ||
           text_starts_with(line, "Anonymous:") || text_starts_with(line, "Swap:");
}

/* smaps has a kilobyte of text for each mapping, so unwanted lines are dropped while it is read. */
static bool read_smaps(struct core_job *job)
{
    enum { STEP = 16 << 10 };
    struct buffer *text = &job->maps.text;
    maps_deinit(&job->maps);
    AUTO_CLOSE const int fd = proc_open(proc_path(job->remote.task, job->remote.tid, "smaps"));
    ssize_t got = -1;
    size_t kept = 0;
    while (fd >= 0 && core_beat(job) && (got = read(fd, buffer_reserve(text, STEP), STEP)) > 0) {
        text->size += (size_t)got;
        const char *line = buffer_text(text) + kept;
        for (const char *end; (end = strchr(line, '\n')); line = end + 1) {
            const size_t length = is_wanted_line(line) ? (size_t)(end + 1 - line) : 0;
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
    if (!proc_read_maps(job->remote.task, job->remote.tid, "maps", &job->maps))
        return false;
    for (size_t i = 0; i < job->maps.count; i++) {
        struct map_entry *entry = &job->maps.entries[i];
        entry->has_private_pages = entry->writable;
    }
    return true;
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
        }
    }
    maps_deinit(&old);
    return whole;
}

static bool same_mapping(const struct map_entry *a, const struct map_entry *b)
{
    return a->start == b->start && a->end == b->end && a->offset == b->offset &&
           a->inode == b->inode && a->readable == b->readable && a->writable == b->writable &&
           a->executable == b->executable && a->shared == b->shared;
}

/* The smaps from just before a precopy's hold are good enough if no mapping has changed since.
 * Memory that had never been written may have been by now, so it is saved as if it had. */
static bool keep_recent_smaps(struct core_job *job)
{
    enum { LARGEST_FILE_ON_SUSPICION = 1 << 20 };
    struct maps now = {0};
    bool same = proc_read_maps(job->remote.task, job->remote.tid, "maps", &now) &&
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

static bool read_mappings(struct core_job *job)
{
    if (job->precopy && !job->precopy->target_runs && keep_recent_smaps(job))
        return true;
    const bool whole = job->request.mode == CORE_MINI && job->maps.count
                           ? refresh_maps(job)
                           : read_smaps(job) || (errno == ENOENT && read_plain_maps(job));
    if (!whole && errno != ESRCH && errno != ENOENT)
        return core_fail(job, "cannot read its mappings: %s", strerror(errno));
    return (whole && job->maps.count) || core_fail_exited(job);
}

static int compare_to_entry(const void *key, const void *item)
{
    const uint64_t address = *(const uint64_t *)key;
    const struct map_entry *entry = item;
    return address < entry->start ? -1 : address >= entry->end;
}

const struct map_entry *core_mapping_at(const struct core_job *job, uint64_t address)
{
    return bsearch(&address, job->maps.entries, job->maps.count, sizeof *job->maps.entries,
                   compare_to_entry);
}

/* Unlike process_vm_readv, the mem file never waits for a userfaultfd handler, which may be one of
 * the threads that are held. */
struct remote *core_remote_for(struct core_job *job, const struct map_entry *entry)
{
    return entry->readable && !entry->has_fault_handler ? &job->remote : &job->forced;
}

static bool is_kernel_code(const struct map_entry *entry)
{
    static const char *const names[] = {"[vdso]", "[sigpage]", "[vectors]", NULL};
    return entry->readable && text_among(entry->path, names);
}

static bool is_anonymous(const struct map_entry *entry)
{
    return !map_entry_is_file(entry) && !is_kernel_code(entry);
}

static enum piece_kind kind_of(const struct map_entry *entry)
{
    if (entry->shared && !entry->is_hugetlb)
        return PIECE_SHARED;
    return is_anonymous(entry) && !entry->shared ? PIECE_ANONYMOUS : PIECE_WHOLE;
}

static bool is_off_limits(const struct core_job *job, const struct map_entry *entry)
{
    return map_entry_is_device(entry) || strcmp(entry->path, "[vsyscall]") == 0 ||
           (entry->dont_dump && job->request.mode != CORE_ALL && !is_kernel_code(entry));
}

/* The bits of the filter that ask for all of this mapping. The rules are the kernel's, except that
 * a deleted file counts as anonymous memory, since no debugger could find it. */
static unsigned filter_bits(const struct map_entry *entry)
{
    if (entry->is_hugetlb)
        return entry->shared ? HUGE_SHARED : HUGE_PRIVATE;
    if (entry->shared)
        return entry->deleted || is_anonymous(entry) ? ANONYMOUS_SHARED : FILE_SHARED;
    if (is_anonymous(entry))
        return entry->has_private_pages ? ANONYMOUS_PRIVATE : 0;
    if (!entry->readable && !entry->executable && !entry->has_private_pages)
        return 0;
    return FILE_PRIVATE | (entry->has_private_pages || entry->deleted ? ANONYMOUS_PRIVATE : 0);
}

/* A library inside an archive has its ELF header at an offset. */
static bool starts_module(const struct core_job *job, const struct map_entry *entry)
{
    const struct module *module = process_module_at(job->process, entry->start);
    return module && module->base == entry->start;
}

static uint64_t size_to_save(struct core_job *job, const struct map_entry *entry)
{
    const unsigned filter = job->request.mode == CORE_ALL ? ~0U : job->filter;
    if (is_off_limits(job, entry))
        return 0;
    if (is_kernel_code(entry) || (filter & filter_bits(entry)))
        return entry->end - entry->start;
    uint8_t magic[4];
    const bool may_be_elf = (filter & ELF_HEADERS) && map_entry_is_file(entry) && !entry->shared &&
                            entry->readable && (entry->offset == 0 || starts_module(job, entry));
    const size_t got =
        may_be_elf ? remote_read(core_remote_for(job, entry), entry->start, magic, 4) : 0;
    return elf_has_magic((struct span){magic, got}) ? job->page : 0;
}

static void push_piece(struct core_job *job, struct core_piece piece)
{
    piece.offset = job->data_size;
    job->data_size += piece.saved_end - piece.start;
    *PUSH(job->pieces, job->piece_count) = piece;
}

/* What a segment has in memory beyond its size in the file reads as zeros. */
static void add_piece(struct page_scanner *scanner, const struct map_entry *entry, uint64_t start,
                      uint64_t saved_end, uint64_t end)
{
    struct core_job *job = scanner->job;
    struct core_piece piece = {entry, start, saved_end, end, 0, kind_of(entry)};
    const uint64_t gap =
        job->seekable && job->request.mode != CORE_MINI ? GAP_IN_FILE : GAP_IN_STREAM;
    if (saved_end - start >= gap && piece.kind != PIECE_WHOLE &&
        (is_anonymous(entry) || entry->deleted)) {
        uint64_t touched_end = start;
        scanner_start(scanner, &piece);
        for (struct range run; scanner_next(scanner, &run); touched_end = run.end) {
            if (run.start - touched_end < gap || job->piece_count >= LIMIT_MAPPINGS / 8)
                continue;
            push_piece(job, (struct core_piece){entry, piece.start, touched_end, run.start, 0,
                                                piece.kind});
            piece.start = run.start;
        }
        if (saved_end - touched_end >= gap)
            piece.saved_end = touched_end;
    }
    push_piece(job, piece);
}

/* Data that is left out gets no segment, or a debugger would show zeros for it. Code and files
 * keep theirs, for the permissions. */
static void add_mini_pieces(struct page_scanner *scanner, const struct map_entry *entry,
                            const struct range *wanted, const struct range *past)
{
    const bool keeps_rest = entry->executable || (map_entry_is_file(entry) && !entry->writable);
    if (is_off_limits(scanner->job, entry) || !entry->readable)
        wanted = past;
    if (keeps_rest && (wanted == past || wanted->start > entry->start))
        add_piece(scanner, entry, entry->start, entry->start,
                  wanted == past ? entry->end : min_u64(wanted->start, entry->end));
    for (; wanted != past && wanted->start < entry->end; wanted++) {
        const uint64_t saved_end = min_u64(wanted->end, entry->end);
        const uint64_t next = wanted + 1 == past ? entry->end : wanted[1].start;
        add_piece(scanner, entry, max_u64(wanted->start, entry->start), saved_end,
                  keeps_rest ? min_u64(next, entry->end) : saved_end);
    }
}

static void plan_mini(struct page_scanner *scanner)
{
    struct core_job *job = scanner->job;
    const struct range_list wanted = core_mini_ranges(scanner);
    for (size_t i = 0, next = 0; wanted.count && i < job->maps.count; i++) {
        const struct map_entry *entry = &job->maps.entries[i];
        while (next < wanted.count && wanted.ranges[next].end <= entry->start)
            next++;
        if (is_kernel_code(entry))
            add_piece(scanner, entry, entry->start, entry->end, entry->end);
        else
            add_mini_pieces(scanner, entry, wanted.ranges + next, wanted.ranges + wanted.count);
    }
    free(wanted.ranges);
}

static unsigned read_filter(const struct core_job *job)
{
    char text[32];
    if (proc_read((struct proc_path){job->remote.task, "../coredump_filter"}, text, sizeof text) &&
        text[0])
        return (unsigned)strtoul(text, NULL, 16);
    /* The main thread has exited, so the filter is read under another thread's id. */
    AUTO_CLOSE const int task = proc_open_task(job->remote.tid);
    if (proc_read((struct proc_path){task, "../coredump_filter"}, text, sizeof text) && text[0])
        return (unsigned)strtoul(text, NULL, 16);
    return ANONYMOUS_PRIVATE | ANONYMOUS_SHARED | ELF_HEADERS | HUGE_PRIVATE;
}

bool core_plan(struct core_job *job)
{
    free(job->pieces);
    job->pieces = NULL;
    job->piece_count = 0;
    job->data_size = 0;
    if (!read_mappings(job))
        return false;
    AUTO_SCANNER struct page_scanner scanner;
    scanner_init(&scanner, job);
    if (job->request.mode == CORE_MINI) {
        plan_mini(&scanner);
        return core_beat(job);
    }
    job->filter = read_filter(job);
    for (size_t i = 0; i < job->maps.count && core_beat(job); i++) {
        const struct map_entry *entry = &job->maps.entries[i];
        add_piece(&scanner, entry, entry->start, entry->start + size_to_save(job, entry),
                  entry->end);
    }
    if (job->precopy)
        precopy_place(job);
    return core_beat(job);
}
