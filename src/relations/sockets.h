/* Finds the addresses, the state and the peer of sockets. One that the kernel's tables lack keeps
 * its bare name. Call these from an item of the pool, and from only one at a time. */
#ifndef USTACK_RELATIONS_SOCKETS_H
#define USTACK_RELATIONS_SOCKETS_H

#include "base/id_list.h"
#include "capture/remote.h"
#include "relations/socket_table.h"

/* The kernel's socket tables, each read at most once. */
struct socket_tables {
    struct socket_table **tables;
    size_t count;
    /* The processes in whose network namespaces the other end of a connection is looked for. */
    struct id_list neighbours;
    bool has_read_neighbours[SOCKETS_UDP];
};

void socket_tables_deinit(struct socket_tables *tables);
/* Replaces each "socket:[N]" of the wait by its addresses, and finds its peer. */
void sockets_describe(struct socket_tables *tables, struct remote *remote, struct wait *wait);
/* Does that for the waits of the process's tasks, and for those of its other sockets that listen or
 * are left unread. */
void sockets_describe_process(struct socket_tables *tables, struct remote *remote);

#endif
