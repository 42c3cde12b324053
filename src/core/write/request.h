/* What a caller asks of the core writer. The request only borrows what it points to. */
#ifndef USTACK_CORE_WRITE_REQUEST_H
#define USTACK_CORE_WRITE_REQUEST_H

#include "base/clock.h"
#include "model/snapshot.h"

enum core_mode { CORE_FULL, CORE_MINI, CORE_ALL };

/* A thread that is in the core from a peek. */
struct peeked_thread {
    size_t index; /* among the threads of the snapshot's only process */
    struct registers registers;
    uint32_t guessed; /* a bit for each of the known registers that is not proven */
};

struct core_request {
    int32_t pid;
    uint64_t start_time; /* 0 if any process of that pid will do */
    const char *path;    /* "-" is standard output */
    enum core_mode mode;
    bool precopy;
    struct deadline deadline;
    bool stops_all;      /* even threads that a stop could harm */
    bool no_spool;       /* a stream's reader may keep the target paused */
    int32_t our_command; /* the child that --after started, or 0 */
    /* If set, this adds to each thread's registers what a walk of its stack shows. It is called
     * after the target is released. */
    void (*walk)(const struct core_request *request, struct snapshot *snapshot,
                 struct peeked_thread *threads, size_t count);
};

#endif
