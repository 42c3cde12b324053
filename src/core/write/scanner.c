#include "core/write/scanner.h"

#include <unistd.h>

#include "core/write/shared.h"

void scanner_init(struct page_scanner *scanner, struct core_job *job)
{
    *scanner = (struct page_scanner){.job = job, .shared_file = -1};
}

void scanner_deinit(struct page_scanner *scanner)
{
    close_at_scope_end(&scanner->shared_file);
}

void scanner_start(struct page_scanner *scanner, const struct core_piece *piece)
{
    const struct core_job *job = scanner->job;
    const struct map_entry *entry = piece->entry;
    const bool is_shared = piece->kind == PIECE_SHARED && piece->saved_end > piece->start;
    close_at_scope_end(&scanner->shared_file);
    scanner->shared_file = is_shared ? shared_open(job, entry) : -1;
    /* Without the mem file, a missing page under userfaultfd would wait for its handler. */
    const bool reading_may_harm = (is_shared && scanner->shared_file < 0) ||
                                  (entry->has_fault_handler && job->remote.mem < 0);
    scanner->may_miss = reading_may_harm && entry->resident_size < entry->end - entry->start;
    scanner->is_blind = piece->kind != PIECE_WHOLE && job->pagemap.fd < 0 && !scanner->may_miss &&
                        !(entry->shared && scanner->shared_file >= 0);
    scanner->piece = *piece;
    scanner->found.scanned = piece->start;
    scanner->next = scanner->found.count = 0;
}

/* Returns the first run of data in the file from `offset` on. If there is none, it starts at
 * UINT64_MAX. */
static struct range find_data(int fd, uint64_t offset, uint64_t page)
{
    const off_t data = lseek(fd, (off_t)offset, SEEK_DATA);
    const off_t hole = data < 0 ? -1 : lseek(fd, data, SEEK_HOLE);
    return hole > data
               ? (struct range){(uint64_t)data / page * page, align_up((uint64_t)hole, page)}
               : (struct range){UINT64_MAX, UINT64_MAX};
}

/* Returns the next addresses whose pages are known to exist, whether or not this process has
 * touched them. If there are none, the result is empty and lies at the piece's end. */
static struct range next_shared_run(const struct page_scanner *scanner)
{
    const struct core_piece *piece = &scanner->piece;
    const uint64_t origin = piece->entry->start - piece->entry->offset;
    const uint64_t offset = scanner->found.scanned - origin, end = piece->saved_end - origin;
    const struct range_list *others = shared_used_by_others(scanner->job, piece->entry);
    const size_t next = COUNT_LEADING(i, others->count, others->ranges[i].end <= offset);
    const struct range run = scanner->shared_file >= 0
                                 ? find_data(scanner->shared_file, offset, scanner->job->page)
                             : next < others->count ? others->ranges[next]
                                                    : (struct range){end, end};
    return (struct range){origin + min_u64(max_u64(run.start, offset), end),
                          origin + min_u64(run.end, end)};
}

static void scan_own_pages(struct page_scanner *scanner, uint64_t end)
{
    struct page_runs *found = &scanner->found;
    if (pagemap_find_used(&scanner->job->pagemap, end, found))
        return;
    if (scanner->may_miss)
        found->scanned = end;
    else
        page_runs_add(found, (struct range){found->scanned, end});
}

static void scan_shared(struct page_scanner *scanner)
{
    const struct range run = next_shared_run(scanner);
    /* A private mapping can hold pages of its own where the file has none. */
    const bool file_tells_all = scanner->shared_file >= 0 && scanner->piece.entry->shared;
    if (run.start > scanner->found.scanned && !file_tells_all)
        scan_own_pages(scanner, run.start);
    else if (run.start == run.end)
        scanner->found.scanned = run.end;
    else
        page_runs_add(&scanner->found, run);
}

bool scanner_next(struct page_scanner *scanner, struct range *run)
{
    struct page_runs *found = &scanner->found;
    const uint64_t end = scanner->piece.saved_end;
    while (scanner->next == found->count) {
        if (found->scanned >= end || !job_beat(scanner->job))
            return false;
        scanner->next = found->count = 0;
        if (scanner->is_blind || scanner->piece.kind == PIECE_WHOLE)
            page_runs_add(found, (struct range){found->scanned, end});
        else if (scanner->piece.kind == PIECE_SHARED)
            scan_shared(scanner);
        else
            scan_own_pages(scanner, end);
    }
    *run = found->runs[scanner->next++];
    return true;
}
