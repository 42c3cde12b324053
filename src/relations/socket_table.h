/* The kernel's list of the sockets of one family in one network namespace. */
#ifndef USTACK_RELATIONS_SOCKET_TABLE_H
#define USTACK_RELATIONS_SOCKET_TABLE_H

#include "proc/proc.h"

enum socket_family { SOCKETS_UNIX, SOCKETS_TCP, SOCKETS_UDP };

/* An IPv4 address is kept in its IPv6 form, so that the two ends of a connection always match. */
struct inet_address {
    uint32_t words[4];
    uint16_t port;
};

struct socket_entry {
    uint64_t inode; /* 0 for a connection that has yet to be accepted */
    uint32_t unread, unsent;
    bool listens, is_ipv6;
    struct inet_address local, remote;
    uint64_t peer; /* of a unix socket */
    char *name;
};

struct socket_table {
    uint64_t namespace;
    enum socket_family family;
    struct socket_entry *entries;
    size_t count;
    struct table by_inode, by_addresses, listener_by_client;
};

/* Fills a table whose namespace and family are set, from that of the thread. */
void socket_table_read(struct socket_table *table, int folder, int32_t tid);
void socket_table_deinit(struct socket_table *table);
const struct socket_entry *socket_table_find(const struct socket_table *table, uint64_t inode);
/* Returns the unix listener that has yet to accept this client, or NULL. */
const struct socket_entry *socket_table_find_listener(const struct socket_table *table,
                                                      uint64_t client);
/* Returns the TCP socket with these addresses, or NULL. A listener's remote address is all zeros.
 */
const struct socket_entry *socket_table_match(const struct socket_table *table,
                                              const struct inet_address *local,
                                              const struct inet_address *remote);

#endif
