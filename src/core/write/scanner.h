/* Yields the runs of a piece's pages that may hold something, without reading them. Reading an
 * untouched page would cost time, and could make the kernel give the target memory for it.
 *
 * A scanner belongs to one thread at a time, which must be in a step. */
#ifndef USTACK_CORE_WRITE_SCANNER_H
#define USTACK_CORE_WRITE_SCANNER_H

#include "core/write/job.h"

struct page_scanner {
    struct core_job *job;
    struct core_piece piece;
    int shared_file; /* behind the piece, or -1; it is closed when the next piece starts */
    bool is_blind;   /* untouched pages cannot be told, so all of the piece is yielded */
    bool may_miss;   /* pages that hold something may be passed over, since reading could harm */
    struct page_runs found;
    size_t next;
};

#define AUTO_SCANNER __attribute__((cleanup(scanner_deinit)))
void scanner_init(struct page_scanner *scanner, struct core_job *job);
void scanner_deinit(struct page_scanner *scanner);
void scanner_start(struct page_scanner *scanner, const struct core_piece *piece);
/* Returns false at the end of the piece, and also once the job has failed. */
bool scanner_next(struct page_scanner *scanner, struct range *run);

#endif
