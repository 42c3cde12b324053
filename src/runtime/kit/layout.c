#include "runtime/kit/layout.h"

enum { LARGEST_OFFSET = 16 << 20 };

static bool take_offsets(struct heap *heap, const struct layout *row, uint64_t publisher,
                         struct layout *layout)
{
    for (size_t i = 0; i < LAYOUT_MOST_FIELDS; i++) {
        uint64_t offset = row->of[i];
        if (offset & LAYOUT_PUBLISHED)
            offset = heap_integer(heap, publisher + offset - LAYOUT_PUBLISHED, 8);
        heap_require(heap, offset < LARGEST_OFFSET);
        layout->of[i] = (uint32_t)offset;
    }
    return !heap->failed;
}

bool layout_load(struct inspection *inspection, const struct layout *rows, size_t count,
                 uint64_t publisher, struct layout *layout)
{
    for (const struct layout *row = rows; row < rows + count; row++)
        if (row->version == layout->version && row->variant == layout->variant &&
            row->arches >> inspection->process->arch->id & 1)
            return take_offsets(&inspection->heap, row, publisher, layout);
    return false;
}
