/* Finds the pages that were never touched. Reading them would cost time, and could make the kernel
 * give the target memory for them. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "core/write/job.h"

/* PAGEMAP_SCAN, from Linux 6.7 on. */
struct scan_request {
    uint64_t size, flags;
    uint64_t start, end, walk_end;
    uint64_t regions, region_count, most_pages;
    uint64_t inverted, all_of, any_of, reported;
};

struct scan_region {
    uint64_t start, end, categories;
};

#define SCAN_PAGES _IOWR('f', 16, struct scan_request)
enum { SCAN_PRESENT = 1 << 3, SCAN_SWAPPED = 1 << 4, SCAN_ZERO_PAGE = 1 << 5, SCAN_GUARD = 1 << 8 };
enum { SCAN_MOST_PAGES = 1 << 14, PAGEMAP_BATCH = 4096 };

#define PAGEMAP_PRESENT_OR_SWAPPED (UINT64_C(3) << 62)

void scanner_init(struct page_scanner *scanner, struct core_job *job)
{
    *scanner = (struct page_scanner){
        .job = job,
        .pagemap = proc_open(proc_path(job->remote.task, job->remote.tid, "pagemap")),
        .shared_file = -1,
    };
}

void scanner_deinit(struct page_scanner *scanner)
{
    close_at_scope_end(&scanner->pagemap);
    close_at_scope_end(&scanner->shared_file);
}

/* Another process may have filled a shared page, so only the memory's own file knows its holes. */
static int open_shared_memory(const struct core_job *job, const struct map_entry *entry)
{
    AUTO_FREE char *link = text_format("/proc/%" PRId32 "/map_files/%" PRIx64 "-%" PRIx64,
                                       job->remote.tid, entry->start, entry->end);
    AUTO_CLOSE const int place = openat(AT_FDCWD, link, O_PATH | O_CLOEXEC);
    struct statfs system;
    struct stat status;
    if (place < 0 || fstatfs(place, &system) != 0 || system.f_type != TMPFS_MAGIC ||
        fstat(place, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    AUTO_FREE char *self = text_format("/proc/self/fd/%d", place);
    return openat(AT_FDCWD, self, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

void scanner_start(struct page_scanner *scanner, const struct core_piece *piece)
{
    close_at_scope_end(&scanner->shared_file);
    const bool shared = piece->kind == PIECE_SHARED && piece->saved_end > piece->start;
    scanner->shared_file = shared ? open_shared_memory(scanner->job, piece->entry) : -1;
    scanner->is_blind =
        piece->kind == PIECE_ANONYMOUS ? scanner->pagemap < 0 : shared && scanner->shared_file < 0;
    scanner->piece = *piece;
    scanner->scanned = piece->start;
    scanner->next = scanner->count = 0;
}

/* Returns false if the scanner has no room for another run. */
static bool add_run(struct page_scanner *scanner, uint64_t start, uint64_t end)
{
    if (scanner->count && scanner->runs[scanner->count - 1].end == start)
        scanner->runs[scanner->count - 1].end = end;
    else if (scanner->count < SCANNER_RUNS)
        scanner->runs[scanner->count++] = (struct range){start, end};
    else
        return false;
    scanner->scanned = end;
    return true;
}

static bool scan_by_ioctl(struct page_scanner *scanner)
{
    struct scan_region regions[SCANNER_RUNS] = {0};
    struct scan_request request = {
        .size = sizeof request,
        .start = scanner->scanned,
        .end = scanner->piece.saved_end,
        .regions = (uintptr_t)regions,
        .region_count = SCANNER_RUNS,
        .most_pages = SCAN_MOST_PAGES,
        .inverted = SCAN_ZERO_PAGE,
        .all_of = SCAN_ZERO_PAGE,
        .any_of = SCAN_PRESENT | SCAN_SWAPPED,
        .reported = SCAN_PRESENT | SCAN_SWAPPED,
    };
    const int count = scanner->lacks_ioctl ? -1 : ioctl(scanner->pagemap, SCAN_PAGES, &request);
    scanner->lacks_ioctl = count < 0 || request.walk_end <= request.start;
    if (scanner->lacks_ioctl)
        return false;
    for (int i = 0; i < count; i++)
        add_run(scanner, regions[i].start, regions[i].end);
    scanner->scanned = max_u64(scanner->scanned, request.walk_end);
    return true;
}

struct range scanner_find_guard(const struct page_scanner *scanner, struct range within)
{
    struct scan_region region = {0};
    struct scan_request request = {
        .size = sizeof request,
        .start = within.start,
        .end = within.end,
        .regions = (uintptr_t)&region,
        .region_count = 1,
        .all_of = SCAN_GUARD,
        .reported = SCAN_GUARD,
    };
    const bool found = ioctl(scanner->pagemap, SCAN_PAGES, &request) == 1;
    return found ? (struct range){region.start, region.end} : (struct range){0};
}

static bool scan_by_reading(struct page_scanner *scanner)
{
    uint64_t entries[PAGEMAP_BATCH];
    const uint64_t page = scanner->job->page;
    const size_t wanted =
        min_size((scanner->piece.saved_end - scanner->scanned) / page, PAGEMAP_BATCH);
    const ssize_t size = pread(scanner->pagemap, entries, wanted * sizeof *entries,
                               (off_t)(scanner->scanned / page * sizeof *entries));
    if (size < (ssize_t)sizeof *entries)
        return false;
    for (size_t i = 0; i < (size_t)size / sizeof *entries; i++) {
        if (!(entries[i] & PAGEMAP_PRESENT_OR_SWAPPED))
            scanner->scanned += page;
        else if (!add_run(scanner, scanner->scanned, scanner->scanned + page))
            break;
    }
    return true;
}

static bool scan_shared_file(struct page_scanner *scanner)
{
    const struct core_piece *piece = &scanner->piece;
    const uint64_t origin = piece->entry->start - piece->entry->offset, page = scanner->job->page;
    const off_t data = lseek(scanner->shared_file, (off_t)(scanner->scanned - origin), SEEK_DATA);
    if (data < 0 ? errno == ENXIO : (uint64_t)data >= piece->saved_end - origin) {
        scanner->scanned = piece->saved_end;
        return true;
    }
    const off_t hole = data < 0 ? -1 : lseek(scanner->shared_file, data, SEEK_HOLE);
    return hole > data &&
           add_run(scanner, origin + (uint64_t)data / page * page,
                   origin + min_u64(align_up((uint64_t)hole, page), piece->saved_end - origin));
}

static bool scan(struct page_scanner *scanner)
{
    if (scanner->is_blind || scanner->piece.kind == PIECE_WHOLE)
        return false;
    if (scanner->piece.kind == PIECE_SHARED)
        return scan_shared_file(scanner);
    return scan_by_ioctl(scanner) || scan_by_reading(scanner);
}

bool scanner_next(struct page_scanner *scanner, struct range *run)
{
    while (scanner->next == scanner->count) {
        if (scanner->scanned >= scanner->piece.saved_end || !core_beat(scanner->job))
            return false;
        scanner->next = scanner->count = 0;
        if (!scan(scanner))
            add_run(scanner, scanner->scanned, scanner->piece.saved_end);
    }
    *run = scanner->runs[scanner->next++];
    return true;
}
