/* Turns the sockets that threads wait on into addresses and peers. */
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
void sockets_describe(struct socket_tables *tables, const struct remote *remote, struct wait *wait);

#endif
