/* Whose process it is, as far as workers are concerned. Files are their owner's to craft, and a
 * worker that one of them has taken over stays so, with all that earlier jobs left in its memory.
 * So in its whole life a worker sees the memory of only one owner's processes. */
#ifndef USTACK_WORKER_PARENT_OWNER_H
#define USTACK_WORKER_PARENT_OWNER_H

#include "target/source.h"

/* Root in one container is not root in another, and a setuid program is not its caller's. Each
 * input file has a host of its own. */
struct owner {
    uint32_t host, pid_namespace, real_uid, uid;
};

/* The owner of jobs on files, where processes have several owners. Those jobs get no memory. */
#define OWNER_OF_FILES ((struct owner){.host = UINT32_MAX})

static inline struct owner owner_of(const struct process *process)
{
    const struct source *source = process->space.source;
    return (struct owner){process->host, source ? process->pid_namespace : 0,
                          source ? source->real_uid : 0, process->uid};
}

/* Orders owners in some fixed way. */
static inline int owner_compare(struct owner a, struct owner b)
{
    return memcmp(&a, &b, sizeof a);
}

#endif
