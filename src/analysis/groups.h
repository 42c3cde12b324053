/* Gathers threads whose stacks are equal, across processes, hosts and files. */
#ifndef USTACK_ANALYSIS_GROUPS_H
#define USTACK_ANALYSIS_GROUPS_H

#include "base/intern.h"
#include "model/snapshot.h"

struct group {
    struct actor *members; /* in the snapshot's order, each thread once */
    size_t member_count;
    uint64_t samples;
    size_t arrival; /* how many groups were begun before it */
};

struct groups {
    struct group *items;
    size_t count;
    struct intern keys;
};

/* Returns the group that has this key, which may be a new and empty one. The groups start zeroed,
 * and must not have been sorted. The caller adds the member. */
struct group *groups_at(struct groups *groups, const struct buffer *key);

/* Groups by stack, the most telling first and then the largest. The snapshot must have been
 * analysed. The caller owns the groups, which point into it. With `brief`, only the frames that
 * --brief keeps count. */
struct groups groups_find(const struct snapshot *snapshot, bool brief);
void groups_deinit(struct groups *groups);

#endif
