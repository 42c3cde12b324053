/* What a caller asks of the core writer. The request only borrows what it points to. */
#ifndef USTACK_CORE_WRITE_REQUEST_H
#define USTACK_CORE_WRITE_REQUEST_H

#include "base/clock.h"
#include "model/snapshot.h"

enum core_mode { CORE_FULL, CORE_MINI, CORE_ALL };

/* A thread that is in the core from a peek. */
struct peeked_thread {
    size_t index;     /* among the threads of the snapshot's only process */
    uint32_t guessed; /* a bit for each of its registers that is not proven */
};

/* Walking stacks takes files and workers, which the core writer knows nothing of. */
struct stack_walker {
    /* Adds to each thread's registers what a walk of its stack shows, and sets `guessed`. It is
     * called after the target is released. A walk that fails adds nothing. */
    void (*complete_registers)(struct stack_walker *walker, struct snapshot *snapshot,
                               struct peeked_thread *threads, size_t count,
                               struct deadline deadline);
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
    struct stack_walker *walker;
};

/* Makes this and every later core_write() fail soon. Safe in a signal handler. */
void core_interrupt(void);

#endif
