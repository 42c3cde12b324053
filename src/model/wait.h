/* What a thread waits in, and what a process holds that others may wait for. */
#ifndef USTACK_MODEL_WAIT_H
#define USTACK_MODEL_WAIT_H

#include "arch/syscalls.h"

/* Stored in snapshots: append only. */
enum channel_kind {
    CHANNEL_NONE,
    CHANNEL_PIPE,
    CHANNEL_SOCKET,
    CHANNEL_FLOCK,
    CHANNEL_RECORD_LOCK,
    CHANNEL_KIND_COUNT,
};

/* One end of a pipe or socket, or a lock on a file. */
struct channel {
    enum channel_kind kind;
    uint64_t device, inode;
    bool writes;          /* the writing end, or an exclusive lock */
    uint64_t first, last; /* the bytes of a record lock */
};

enum { FUTEX_WORDS = 6 };

struct wait {
    bool in_call;
    int64_t number;
    const struct syscall *call; /* NULL if it is not a listed one */
    uint64_t arguments[SYSCALL_ARGUMENTS];
    char *object;           /* the path, or the socket's addresses */
    struct channel channel; /* what the thread is using or asking for */
    uint64_t peer_inode;    /* of a connected unix socket */
    bool has_futex_words;
    uint32_t futex_words[FUTEX_WORDS]; /* from the futex address on */
    /* A second look, over all such threads at once, found that it had not run. */
    bool confirmed;
};

enum futex_lock { LOCK_NONE, LOCK_MUTEX, LOCK_RWLOCK, LOCK_JOIN };

/* One way to read a futex as a glibc lock. */
enum futex_reading {
    READ_MUTEX,
    READ_OWNER_WORD,
    READ_RWLOCK_PHASE,
    READ_RWLOCK_WRITERS,
    READ_JOIN,
    READING_COUNT
};

static inline enum call_kind wait_kind(const struct wait *wait)
{
    return wait->in_call && wait->call ? wait->call->kind : CALL_OTHER;
}

bool wait_has_descriptor(const struct wait *wait);
/* Whether a ptrace stop could make the call fail or return short. */
bool wait_is_fragile(const struct wait *wait);
/* Whether the kernel would resume it after a stop by a call that the program itself never makes. */
bool wait_resumes_by_restart_syscall(const struct wait *wait);
/* The child's pid in its parent's namespace, -1 for any, or 0 for some that cannot be told. */
int32_t wait_awaited_child(const struct wait *wait);
/* The owner that the futex would record if it were that kind of lock, as an id in the target's PID
 * namespace; 0 if the words do not fit that kind. */
int32_t wait_futex_owner(const struct wait *wait, const struct arch *arch,
                         enum futex_reading reading);
bool wait_futex_is_timed(const struct wait *wait);

#endif
