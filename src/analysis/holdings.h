/* An index of which process holds which channel, and of each process's children, in the latest
 * sample. It copies what it needs from the snapshot. */
#ifndef USTACK_ANALYSIS_HOLDINGS_H
#define USTACK_ANALYSIS_HOLDINGS_H

#include "model/snapshot.h"

/* With CHANNEL_NONE, the process is a child and the inode is its parent's pid. */
struct holding {
    uint32_t host, process;
    struct channel channel;
};

struct holdings {
    struct holding *items; /* sorted */
    size_t count;
    struct table incomplete_hosts; /* where some process may hold more than is listed */
};

void holdings_init(struct holdings *holdings, const struct snapshot *snapshot);
void holdings_deinit(struct holdings *holdings);
/* Returns the run of holdings on that host with the kind, device, inode and `writes` of `channel`,
 * in the order of their processes. */
const struct holding *holdings_find(const struct holdings *holdings, uint32_t host,
                                    struct channel channel, size_t *count);

#endif
