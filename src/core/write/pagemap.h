/* Asks /proc/PID/pagemap about a process's pages, which never touches them.
 *
 * Several threads may use one pagemap at once. These calls wait for the process's mmap lock, but
 * unlike those of proc/proc.h they never leave by a longjmp, so a caller may hold a lock. */
#ifndef USTACK_CORE_WRITE_PAGEMAP_H
#define USTACK_CORE_WRITE_PAGEMAP_H

#include <stdatomic.h>

#include "model/memory.h"

/* The bits of a page's entry. The frame reads as 0 without CAP_SYS_ADMIN. */
#define PAGEMAP_FRAME ((UINT64_C(1) << 55) - 1)
#define PAGEMAP_SOFT_DIRTY (UINT64_C(1) << 55)
#define PAGEMAP_EXCLUSIVE (UINT64_C(1) << 56)
#define PAGEMAP_GUARD (UINT64_C(1) << 58)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_PRESENT (UINT64_C(1) << 63)

enum { PAGEMAP_BATCH = 4096, MOST_PAGE_RUNS = 256 };

struct pagemap {
    int fd; /* the caller's; -1 if the file is closed to us, and then every question fails */
    uint64_t page;
    atomic_bool lacks_scan; /* the kernel has refused PAGEMAP_SCAN, which came with Linux 6.7 */
};

/* The runs of pages that a scan has found below the address `scanned`. */
struct page_runs {
    struct range runs[MOST_PAGE_RUNS];
    size_t count;
    uint64_t scanned;
};

/* Adds a run and moves `scanned` to its end. Returns false if there is no room. */
bool page_runs_add(struct page_runs *found, struct range run);

/* Scans on from `scanned`, not always as far as `end`, for pages that are mapped or swapped out.
 * `found` must have no runs yet. Returns false if the kernel does not tell. */
bool pagemap_find_used(struct pagemap *pagemap, uint64_t end, struct page_runs *found);
/* Returns the first run of guard pages in a range, or an empty one. MADV_GUARD_INSTALL makes such
 * pages inside a mapping, and they hold nothing. */
struct range pagemap_find_guard(const struct pagemap *pagemap, struct range within);
/* Reads the entries of `count` pages. If that fails they are all 0, as for absent pages. */
bool pagemap_read(const struct pagemap *pagemap, uint64_t address, uint64_t *entries, size_t count);

#endif
