#include "core/write/range_list.h"

void range_list_add(struct range_list *list, struct range range)
{
    if (range.start < range.end)
        *PUSH(list->ranges, list->count) = range;
}

static int compare_ranges(const void *a, const void *b)
{
    return compare_u64(((const struct range *)a)->start, ((const struct range *)b)->start);
}

void range_list_merge(struct range_list *list)
{
    SORT(list->ranges, list->count, compare_ranges);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (kept && list->ranges[i].start <= list->ranges[kept - 1].end)
            list->ranges[kept - 1].end = max_u64(list->ranges[kept - 1].end, list->ranges[i].end);
        else
            list->ranges[kept++] = list->ranges[i];
    }
    list->count = kept;
}
