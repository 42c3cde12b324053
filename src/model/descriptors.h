/* What is known of a process's descriptors: those that threads and tasks wait on, and those that
 * tell of trouble though nobody waits on them.
 *
 * Each record owns its texts, which are untrusted, and its arrays. A number that is not known is 0.
 * "Notable" means worth a place on a first screen. It is a fact, and no verdict. */
#ifndef USTACK_MODEL_DESCRIPTORS_H
#define USTACK_MODEL_DESCRIPTORS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Snapshots store the values of both enums, so new ones go at the end. */
enum channel_kind {
    CHANNEL_NONE,
    CHANNEL_PIPE,
    CHANNEL_SOCKET,
    CHANNEL_FLOCK,
    CHANNEL_RECORD_LOCK,
    CHANNEL_KIND_COUNT,
};

/* Which end of a connection was the last to send data. */
enum last_sender { SENDER_UNKNOWN, SENDER_THIS_END, SENDER_OTHER_END, SENDER_COUNT };

/* One end of a pipe or socket, or a lock on a file. */
struct channel {
    enum channel_kind kind;
    uint64_t device, inode;
    bool writes;          /* the writing end, or an exclusive lock */
    uint64_t first, last; /* the bytes of a record lock */
    int32_t
        inherited_from; /* the living process that took a file lock, if that is not its holder */
    /* A record lock belongs to its process, or else to one opening of the file. A request through
     * an opening that has locks already `upgrades` them. */
    bool of_opening, upgrades;
    uint32_t maker; /* the user who owns the pipe, socket or file; never stored */
};

/* A descriptor that is read, written or polled, with the state of its socket. */
struct endpoint {
    int32_t descriptor;
    struct channel channel; /* `writes` says that the wait is for room */
    char *object;           /* a path, or "tcp LOCAL -> REMOTE" or the like */
    uint64_t
        peer_inode;    /* of the socket at the other end, or the listener that has yet to accept */
    uint32_t unread;   /* the bytes that wait at the other end */
    uint32_t received; /* the bytes that wait at this end */
    uint32_t unsent;   /* the bytes that the other end has yet to acknowledge */
    /* The connections that wait to be accepted, and how many may. These are of the socket itself if
     * it listens, and of the listener if it is `unaccepted`. */
    uint32_t queued, backlog;
    uint32_t quiet_ms; /* since data last passed over TCP, or else since it was connected */
    /* If it is `unaccepted`, this changes when the listener accepts one ahead of it. Not stored. */
    uint64_t queue_mark;
    enum last_sender last_sender;
    bool reads, listens, is_tcp, unaccepted, has_unsent;
    bool is_client; /* this end asked for the connection */
    bool connecting, closed_by_peer;
    bool is_dns;   /* it leads to a name server */
    bool is_rough; /* `unread` and `received` are upper bounds, as for UDP and MPTCP */
};

/* A file on which the process holds a lock, or which it seems to poll for: it has the file open and
 * naps, while another process holds an exclusive lock on it. */
struct locked_file {
    int32_t descriptor;
    char *path;
    struct channel lock; /* the strongest that it holds; of no kind if it only polls */
    int32_t rival; /* a dumped process that wants the lock, or that holds the one polled for */
};

struct descriptors {
    uint32_t count, limit;    /* the limit is read only if more than a few are open */
    uint32_t accepted;        /* connections of clients that it has open */
    uint32_t closed_by_peer;  /* connections that only this end still has open */
    struct endpoint *sockets; /* its listeners, and connections on which requests lie unread */
    size_t socket_count;
    struct locked_file *files;
    size_t file_count;
};

void descriptors_deinit(struct descriptors *descriptors);
/* Tells whether the process has no descriptor left, or next to none. */
bool descriptors_are_used_up(const struct descriptors *descriptors);
/* Tells whether so many connections were closed by their peers that the process neglects them. */
bool descriptors_are_neglected(const struct descriptors *descriptors);
/* Tells whether either of those holds, or a queue waits for the process, or a file lock has a
 * rival. Such a process is not idle, whatever its threads do. */
bool descriptors_are_notable(const struct descriptors *descriptors);

/* Tells whether connections or bytes wait at this end. */
bool endpoint_has_queue(const struct endpoint *endpoint);
/* Tells whether the wait on it is for room, and for nothing else. */
bool endpoint_awaits_room(const struct endpoint *endpoint);
/* Tells whether it is a client's, and is read after a request that has had no answer. */
bool endpoint_awaits_reply(const struct endpoint *endpoint);
/* Tells whether it is a client's, whose server has not accepted it or has not read what it sent. */
bool endpoint_is_unanswered(const struct endpoint *endpoint);
/* Returns what a process must hold to be at the other end. Its inode is 0 if there is no such end.
 */
struct channel endpoint_other_end(const struct endpoint *endpoint);
bool file_locks_conflict(const struct channel *a, const struct channel *b);
/* The path may be NULL. */
bool path_is_terminal(const char *path);

#endif
