/* What a thread or a task waits for. A wait owns its object and its endpoints. */
#ifndef USTACK_MODEL_WAIT_H
#define USTACK_MODEL_WAIT_H

#include "arch/syscalls.h"
#include "model/descriptors.h"
#include "model/lock.h"

/* Why a call waits, where the call and its object do not tell. Snapshots store these values. */
enum wait_reason {
    REASON_NONE,
    REASON_PROMPT,      /* for an answer on a terminal */
    REASON_FIFO,        /* for some process to open the other end */
    REASON_FIFO_READER, /* the same, where it is known which end that is */
    REASON_FIFO_WRITER,
    REASON_COUNT,
};

/* What might end a wait, besides the processes at its other end. Snapshots store these values. */
enum wait_doubt {
    DOUBT_TIMER = 1,
    DOUBT_SOCKET_TIMEOUT = 2,
    DOUBT_STRANGER = 4,
    DOUBT_UNLISTED = 8,
    DOUBT_IN_FLIGHT = 16,
    DOUBT_SIGNAL = 32, /* the process handles one through which programs are given work */
    DOUBT_POOL_GROWS = 64,
    DOUBT_CLAIMED = 128,  /* the lock's holder is only likely */
    DOUBT_DETECTOR = 256, /* the server that has the lock breaks cycles */
};

/* What watching a wait has shown. Snapshots store these values. */
enum wait_progress {
    PROGRESS_UNWATCHED, /* one look was enough, or was all that the input had */
    PROGRESS_NONE,      /* nothing moved for LONG_WAIT_MS */
    PROGRESS_POSSIBLE,  /* those who could end it were at work, or the watch was cut short */
    PROGRESS_SEEN,      /* the lock changed hands, the queue moved, or a person sets its pace */
    PROGRESS_COUNT,
};

/* A wait that has lasted this long may be a finding. */
enum { LONG_WAIT_MS = 1000 };

enum { FUTEX_WORDS = 6 };

/* Where a system call instruction lies, as seen from a thread's program counter. */
enum call_side { CALL_AT_PC = 1, CALL_BEFORE_PC = 2 };

/* The source decodes the call. The walk's runtimes add `lock`, and relations/ the rest. */
struct wait {
    bool in_call;
    /* If any of these call_side bits is set, the call is only what a core's registers suggest. It
     * is dropped unless the code has a system call on one of those sides. */
    uint8_t presumed;
    int64_t number;
    const struct syscall *call; /* NULL if it is not a listed one */
    uint64_t arguments[SYSCALL_ARGUMENTS];
    char *object;               /* the path, or the socket's addresses */
    struct channel channel;     /* what the thread is using or asking for */
    struct endpoint *endpoints; /* the pipe or socket of `channel`, or some of those polled */
    size_t endpoint_count;
    uint32_t polled_count; /* by poll, select or epoll, or for a task by its runtime */
    int32_t child;         /* the pid behind the pidfd that waitid was given */
    bool timed;
    bool timeout_is_rest; /* `timeout_ms` is what is left of it, and not its length */
    uint64_t timeout_ms;  /* 0 if that is not known */
    bool awaits_signals;  /* the call unblocks some for as long as it waits */
    bool has_futex_words;
    uint32_t futex_words[FUTEX_WORDS]; /* from the futex address on */

    struct lock lock;

    /* relations/ adds these. It also names `endpoints`, and finds timeouts outside the call. */
    bool examined; /* its descriptors and their holders were looked at */
    enum wait_reason reason;
    unsigned doubts;
    /* A second look, taken at all such threads together, found that this one had not run. */
    bool confirmed;
    enum wait_progress progress;
};

static inline bool wait_may_progress(const struct wait *wait)
{
    return wait->progress == PROGRESS_POSSIBLE || wait->progress == PROGRESS_SEEN;
}

static inline enum call_kind wait_kind(const struct wait *wait)
{
    return wait->in_call && wait->call ? wait->call->kind : CALL_OTHER;
}

/* Tells whether it is in futex(2), or a runtime has named the lock that it waits for in any other
 * way, such as by parking a task or by spinning. */
static inline bool wait_is_for_lock(const struct wait *wait)
{
    return wait_kind(wait) == CALL_FUTEX || wait->lock.kind.use != LOCK_UNEXAMINED;
}

/* Tells whether it is a futex wait whose lock has no name yet, or only a doubtful one. */
static inline bool wait_needs_lock_identified(const struct wait *wait)
{
    return wait_kind(wait) == CALL_FUTEX &&
           (!lock_is_known(&wait->lock.kind) || wait->lock.guessed);
}

void wait_clear(struct wait *wait);
void wait_clear_endpoints(struct wait *wait);
/* Gives a wait on one pipe or socket its endpoint. */
void wait_add_own_endpoint(struct wait *wait);
/* Tells whether this endpoint of the wait is one that an idle program would not wait on. */
bool wait_finds_notable(const struct wait *wait, const struct endpoint *endpoint);
/* Tells whether the wait is for a connection to be made, a reply, room, a name server, a file lock,
 * a FIFO's other end or an answer to a prompt. An idle program has no such wait. Waits for children
 * and for locks in memory are not judged here. */
bool wait_is_notable(const struct wait *wait);
bool wait_is_epoll(const struct wait *wait);
bool wait_is_for_file_lock(const struct wait *wait);
bool wait_is_for_child(const struct wait *wait);
/* Tells whether it is for descriptors, a file lock or a child, so that some process would end it.
 */
bool wait_is_for_process(const struct wait *wait);
bool wait_has_descriptor(const struct wait *wait);
/* The child's pid in its parent's namespace, -1 for any, or 0 for some that cannot be told. */
int32_t wait_awaited_child(const struct wait *wait);
/* Tells whether the program gives up waiting for the lock at some time. */
bool wait_lock_is_timed(const struct wait *wait);
bool wait_futex_is_timed(const struct wait *wait);

#endif
