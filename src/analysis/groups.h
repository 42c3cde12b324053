/* Gathers threads whose stacks are equal, across processes, hosts and files. */
#ifndef USTACK_ANALYSIS_GROUPS_H
#define USTACK_ANALYSIS_GROUPS_H

#include "model/snapshot.h"

struct group {
    struct actor *members; /* in the snapshot's order, each thread once */
    size_t member_count;
    uint64_t samples;
};

struct groups {
    struct group *items; /* the most telling first, then the largest */
    size_t count;
};

/* The snapshot must have been analysed. The caller owns the groups, which point into it. */
struct groups groups_find(const struct snapshot *snapshot);
void groups_deinit(struct groups *groups);

#endif
