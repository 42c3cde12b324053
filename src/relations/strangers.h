/* Looks among the processes that were not dumped for those that dumped threads wait for. It only
 * reads their /proc files. */
#ifndef USTACK_RELATIONS_STRANGERS_H
#define USTACK_RELATIONS_STRANGERS_H

#include "base/clock.h"
#include "base/id_list.h"
#include "capture/live.h"
#include "model/suspect.h"

/* Adds their pids. Returns false if the deadline cut the search short. */
bool strangers_find_awaited(const struct snapshot *snapshot, struct id_list *pids,
                            struct deadline deadline);
/* Adds them to the holders of the suspects that may have any. Returns false likewise. */
bool strangers_add_holders(const struct snapshot *snapshot, struct suspects *suspects,
                           struct deadline deadline);
/* Casts doubt on each confirmed wait that one of them could end, and completes the lists of dumped
 * processes that were cut short. */
bool strangers_rule_out(struct snapshot *snapshot, struct deadline deadline);

#endif
