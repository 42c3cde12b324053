/* A list of ranges of addresses or offsets. The caller frees `ranges`. */
#ifndef USTACK_CORE_WRITE_RANGE_LIST_H
#define USTACK_CORE_WRITE_RANGE_LIST_H

#include "model/memory.h"

struct range_list {
    struct range *ranges;
    size_t count;
};

/* An empty range is not added. */
void range_list_add(struct range_list *list, struct range range);
/* Sorts the ranges, and joins those that overlap or touch. */
void range_list_merge(struct range_list *list);

#endif
