/* What a caller asks of core/write/writer.h, and what it is told. The request only borrows its
 * strings; the result owns its `program`, `sysroot` and `warnings`. */
#ifndef USTACK_CORE_WRITE_REQUEST_H
#define USTACK_CORE_WRITE_REQUEST_H

#include "base/clock.h"
#include "base/error.h"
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

/* Whether a core is of one moment, and why. All but the first are outcomes of a precopy. */
enum core_moment {
    MOMENT_ALL_HELD,
    MOMENT_TOO_SMALL,
    MOMENT_TRACKED,
    MOMENT_NONE_RAN,
    MOMENT_UNPROVEN, /* written pages were tracked, but some change may have been missed */
    MOMENT_HEAP_OLDER,
};

struct core_result {
    enum process_status status;
    int32_t pid;
    /* The holding thread got stuck, so the target is released only at our exit. */
    bool held_until_exit;
    bool streamed;
    uint64_t size, stored; /* the difference is holes */
    size_t thread_count;
    uint32_t pause_us; /* of all holds together */
    enum core_moment moment;
    unsigned rounds;  /* of copying written pages again, each with a hold */
    size_t ran_count; /* threads that were not held, and ran while memory was copied */
    int64_t heap_age; /* the most by which the heap is older than the stacks */
    const char *why_inexact;
    char *program; /* a path by which a debugger can open it; NULL if unknown */
    char *sysroot; /* NULL unless the process has a root of its own */
    char **warnings;
    size_t warning_count;
};

/* Makes the present and every later core_write() fail soon. Safe in a signal handler. */
void core_interrupt(void);

struct size_text {
    char text[24];
};

/* Formats a size as in "1.5 GiB". */
struct size_text size_in_words(uint64_t bytes);

#endif
