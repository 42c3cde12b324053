/* The kernel's list of the sockets of one family in one network namespace. A table owns its entries
 * and their names. One that cannot be read stays empty. */
#ifndef USTACK_RELATIONS_SOCKET_TABLE_H
#define USTACK_RELATIONS_SOCKET_TABLE_H

#include "proc/proc.h"

/* An MPTCP socket is listed under TCP too, as its subflow, but there its queues look empty. */
enum socket_family { SOCKETS_UNIX, SOCKETS_TCP, SOCKETS_UDP, SOCKETS_MPTCP };

/* Some of the kernel's numbers for the states of TCP, which the other families borrow. */
enum {
    SOCKET_CONNECTED = 1,
    SOCKET_CONNECTING = 2,
    SOCKET_CLOSED_BY_PEER = 8,
    SOCKET_LISTENS = 10
};

/* An IPv4 address is kept in its IPv6 form, so that the two ends of a connection always match. */
struct inet_address {
    uint32_t words[4];
    uint16_t port;
};

struct socket_entry {
    uint64_t inode; /* 0 for a connection that has yet to be accepted */
    uint8_t state;
    uint32_t unread; /* bytes, or a listener's connections. UDP and MPTCP count memory instead */
    uint32_t unsent;
    struct inet_address local, remote;
    char *name; /* of a unix socket */

    /* Only sock_diag tells these. */
    uint64_t peer; /* of a unix socket; for a listener, the client that it will accept next */
    bool has_datagrams;
    uint32_t backlog, quiet_ms;
    uint64_t bytes_received;
    enum last_sender last_sender;
};

struct socket_table {
    uint64_t namespace;
    enum socket_family family;
    struct socket_entry *entries;
    size_t count;
    struct table by_inode, by_addresses, listener_by_client, listening_ports;
    struct id_list unaccepted; /* the indexes of such TCP connections */
};

/* Takes over the entry's name. */
void socket_table_add(struct socket_table *table, struct socket_entry entry);
/* Fills a table whose namespace and family are set, from the thread's files under /proc. */
void socket_table_read_files(struct socket_table *table, int folder, int32_t tid);
void socket_table_deinit(struct socket_table *table);

/* Each of these returns NULL if there is no such socket, or more than one. */
const struct socket_entry *socket_table_find(const struct socket_table *table, uint64_t inode);
/* Returns the unix listener that has yet to accept this client. */
const struct socket_entry *socket_table_find_listener(const struct socket_table *table,
                                                      uint64_t client);
/* Returns the unix listener of that name. */
const struct socket_entry *socket_table_find_name(const struct socket_table *table,
                                                  const char *name);
/* Returns the socket with these addresses. A listener's remote address is all zeros. */
const struct socket_entry *socket_table_match(const struct socket_table *table,
                                              const struct inet_address *local,
                                              const struct inet_address *remote);

#endif
