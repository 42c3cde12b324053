/* Indexes of the latest sample: which threads exist, and which process holds what. */
#ifndef USTACK_ANALYSIS_SNAPSHOT_INDEX_H
#define USTACK_ANALYSIS_SNAPSHOT_INDEX_H

#include "model/snapshot.h"

/* A process that holds a channel. With CHANNEL_NONE, it is a child and the inode is its parent. */
struct holding {
    uint32_t host, process;
    struct channel channel;
};

struct snapshot_index {
    struct snapshot *snapshot;
    struct thread_ref *threads; /* hidden ones too, but none that has exited */
    size_t thread_count;
    struct table thread_by_id;
    struct holding *holdings; /* sorted */
    size_t holding_count;
};

void snapshot_index_init(struct snapshot_index *known, struct snapshot *snapshot);
void snapshot_index_deinit(struct snapshot_index *known);
/* The thread that `process` knows by `id`: its own, or else one in our PID namespace. */
const struct thread_ref *snapshot_index_find_thread(const struct snapshot_index *known,
                                                    uint32_t process, int32_t id);
/* The run of holdings with the host, kind, device, inode and `writes` of `key`. */
const struct holding *snapshot_index_find_holdings(const struct snapshot_index *known,
                                                   const struct holding *key, size_t *count);

#endif
