/* Reads which lock a PostgreSQL backend waits for, and who keeps it out, from the server's shared
 * lock table. It needs no table of versions, since each structure is known by what it points to.
 *
 * The table is read without its latches, so it is untrusted and may change meanwhile. Nothing is
 * kept between calls. No text of a query is ever read. */
#ifndef USTACK_RUNTIME_POSTGRES_LOCK_TABLE_H
#define USTACK_RUNTIME_POSTGRES_LOCK_TABLE_H

#include "model/lock.h"
#include "runtime/kit/heap.h"

/* The backends that hold or want one lock. */
enum { POSTGRES_MOST_IN_LIST = 16384 };

/* What the backend's own variables say. */
struct postgres_backend {
    uint64_t record; /* its PGPROC */
    uint64_t latch;  /* which lies inside that */
    uint32_t pid;
    struct range type_names; /* the array that names each type of lock */
};

enum postgres_reading {
    POSTGRES_NO_WAIT,
    /* The rest give the lock, but only the first of them gives its holder. */
    POSTGRES_BLOCKED,
    POSTGRES_BLOCKED_BY_PREPARED, /* a prepared transaction has no process */
    POSTGRES_CHANGING,
    POSTGRES_TOO_MANY,
    POSTGRES_UNKNOWN_LAYOUT,
};

enum postgres_reading postgres_read_wait(struct heap *heap, const struct postgres_backend *backend,
                                         struct lock *lock);

#endif
