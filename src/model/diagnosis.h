/* What the analysis makes of a thread's wait. It is data: the printers make the sentences. */
#ifndef USTACK_MODEL_DIAGNOSIS_H
#define USTACK_MODEL_DIAGNOSIS_H

#include <stddef.h>

#include "model/lock.h"

struct thread_ref {
    uint32_t process, thread;
};

#define NO_PROCESS UINT32_MAX

/* For SORT: in the order of the snapshot. */
int compare_thread_refs(const void *a, const void *b);

enum owner_status {
    OWNER_NOT_JUDGED, /* the wait is from an earlier sample */
    OWNER_NOT_RECORDED,
    OWNER_CHANGING,
    OWNER_READERS,
    /* From here on, the lock names its owner. */
    OWNER_FOUND,
    OWNER_BEFORE_FORK, /* it was found, but in the process that this one was forked from */
    OWNER_EXITED,
    OWNER_NOT_DUMPED,
};

struct diagnosis {
    struct lock_kind lock;
    char *lock_symbol;
    enum owner_status owner_status;
    int32_t owner_tid;       /* as recorded, even if it has exited */
    struct thread_ref owner; /* for OWNER_FOUND and OWNER_BEFORE_FORK */
    uint32_t *peers;         /* indexes of the processes that could end the wait */
    size_t peer_count;
    uint32_t *endpoint_peers; /* for each of the wait's endpoints, one of them or NO_PROCESS */
    int32_t lock_taker;       /* of a file lock, if that process was not dumped */
    bool leads_outside;       /* to a process of this machine that was not dumped */
    bool deadlocked, behind_deadlock;
    bool is_cause, is_waiter; /* in any finding */
};

#endif
