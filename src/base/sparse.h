/* Writes files in which blocks of zeros are holes, and take no room. */
#ifndef USTACK_BASE_SPARSE_H
#define USTACK_BASE_SPARSE_H

#include "base/bytes.h"

enum { SPARSE_BLOCK = 4096 };

/* Counts the leading bytes that lie in all-zero blocks or, without `of_zeros`, in other blocks. */
size_t span_count_blocks(struct span bytes, size_t block, bool of_zeros);
/* Writes all but the blocks of zeros, and adds what it wrote to `stored`. The file must hold
 * zeros there already, and does not grow over zeros at the end. Failure leaves errno set. */
bool write_sparse_at(int fd, struct span bytes, uint64_t offset, uint64_t *stored);

#endif
