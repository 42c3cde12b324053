#include "base/sparse.h"

#include "base/io.h"

size_t span_count_blocks(struct span bytes, size_t block, bool of_zeros)
{
    size_t at = 0;
    for (; at < bytes.size; at += block) {
        const uint8_t *data = bytes.data + at;
        const size_t size = min_size(block, bytes.size - at);
        if ((data[0] == 0 && memcmp(data, data + 1, size - 1) == 0) != of_zeros)
            break;
    }
    return min_size(at, bytes.size);
}

bool write_sparse_at(int fd, struct span bytes, uint64_t offset, uint64_t *stored)
{
    while (bytes.size) {
        const size_t plain = span_count_blocks(bytes, SPARSE_BLOCK, false);
        if (!write_all_at(fd, span_part(bytes, 0, plain), offset))
            return false;
        *stored += plain;
        const size_t done = plain + span_count_blocks(span_from(bytes, plain), SPARSE_BLOCK, true);
        bytes = span_from(bytes, done);
        offset += done;
    }
    return true;
}
