/* A list of process, thread or descriptor numbers, in no particular order. Its owner adds to it
 * with PUSH, and frees `ids`. */
#ifndef USTACK_BASE_ID_LIST_H
#define USTACK_BASE_ID_LIST_H

#include "base/alloc.h"

struct id_list {
    int32_t *ids;
    size_t count;
};

static inline bool id_list_has(const struct id_list *list, int32_t id)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->ids[i] == id)
            return true;
    return false;
}

#endif
