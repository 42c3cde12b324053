/* A long wait of which one look cannot tell whether it is stuck or only slow. The analysis lists
 * them, and relations/ watches them and sets each wait's `progress`.
 *
 * A suspect points into a snapshot of live processes, and owns only its holders. */
#ifndef USTACK_MODEL_SUSPECT_H
#define USTACK_MODEL_SUSPECT_H

#include "base/id_list.h"
#include "model/snapshot.h"

struct suspect {
    struct process *process;
    const struct thread
        *thread; /* NULL for a task, which needs an endpoint or `waiting` evidence */
    struct wait *wait;
    uint64_t resource; /* what moves for one suspect has moved for all that have this number */
    /* The processes that hold the file lock, or that could make room and are not known to rest. */
    struct id_list holders;
    bool may_have_strangers; /* processes that were not dumped may be among the holders */
    bool dump_shows_rest;    /* so only a stranger would make it worth watching */
};

struct suspects {
    struct suspect *items; /* those of one process are adjacent */
    size_t count;
};

static inline void suspects_deinit(const struct suspects *suspects)
{
    for (size_t i = 0; i < suspects->count; i++)
        free(suspects->items[i].holders.ids);
    free(suspects->items);
}

#endif
