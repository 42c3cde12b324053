#include "core/write/pagemap.h"

#include <sys/ioctl.h>
#include <unistd.h>

/* The kernel headers that we must build with lack PAGEMAP_SCAN. */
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
enum { SCAN_MOST_PAGES = 1 << 14 };

bool page_runs_add(struct page_runs *found, struct range run)
{
    if (found->count && found->runs[found->count - 1].end == run.start)
        found->runs[found->count - 1].end = run.end;
    else if (found->count < MOST_PAGE_RUNS)
        found->runs[found->count++] = run;
    else
        return false;
    found->scanned = run.end;
    return true;
}

static bool find_by_scan(struct pagemap *pagemap, uint64_t end, struct page_runs *found)
{
    struct scan_region regions[MOST_PAGE_RUNS] = {0};
    struct scan_request request = {
        .size = sizeof request,
        .start = found->scanned,
        .end = end,
        .regions = (uintptr_t)regions,
        .region_count = MOST_PAGE_RUNS,
        .most_pages = SCAN_MOST_PAGES,
        .inverted = SCAN_ZERO_PAGE,
        .all_of = SCAN_ZERO_PAGE,
        .any_of = SCAN_PRESENT | SCAN_SWAPPED,
        .reported = SCAN_PRESENT | SCAN_SWAPPED,
    };
    const int count = pagemap->lacks_scan ? -1 : ioctl(pagemap->fd, SCAN_PAGES, &request);
    if (count < 0 || request.walk_end <= request.start) {
        pagemap->lacks_scan = true;
        return false;
    }
    for (int i = 0; i < count; i++)
        page_runs_add(found, (struct range){regions[i].start, regions[i].end});
    found->scanned = max_u64(found->scanned, request.walk_end);
    return true;
}

static bool find_by_reading(const struct pagemap *pagemap, uint64_t end, struct page_runs *found)
{
    uint64_t entries[PAGEMAP_BATCH];
    const size_t count = min_size((end - found->scanned) / pagemap->page, PAGEMAP_BATCH);
    if (!count || !pagemap_read(pagemap, found->scanned, entries, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct range page = {found->scanned, found->scanned + pagemap->page};
        if (!(entries[i] & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED)))
            found->scanned = page.end;
        else if (!page_runs_add(found, page))
            break;
    }
    return true;
}

bool pagemap_find_used(struct pagemap *pagemap, uint64_t end, struct page_runs *found)
{
    return find_by_scan(pagemap, end, found) || find_by_reading(pagemap, end, found);
}

struct range pagemap_find_guard(const struct pagemap *pagemap, struct range within)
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
    const bool found = ioctl(pagemap->fd, SCAN_PAGES, &request) == 1;
    return found ? (struct range){region.start, region.end} : (struct range){0};
}

bool pagemap_read(const struct pagemap *pagemap, uint64_t address, uint64_t *entries, size_t count)
{
    const size_t size = count * sizeof *entries;
    const off_t offset = (off_t)(address / pagemap->page * sizeof *entries);
    const bool whole = pread(pagemap->fd, entries, size, offset) == (ssize_t)size;
    if (!whole)
        memset(entries, 0, size);
    return whole;
}
