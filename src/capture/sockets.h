/* Turns the sockets that threads wait on into addresses. */
#ifndef USTACK_CAPTURE_SOCKETS_H
#define USTACK_CAPTURE_SOCKETS_H

#include "capture/remote.h"

/* The kernel's socket tables, each read at most once for a network namespace. */
struct socket_tables {
    struct socket_table *tables;
    size_t count;
};

void socket_tables_deinit(struct socket_tables *tables);
/* Replaces the wait's "socket:[N]" by its addresses, and finds a unix socket's peer. */
void socket_describe(struct socket_tables *tables, const struct remote *remote,
                     struct thread *thread);

#endif
