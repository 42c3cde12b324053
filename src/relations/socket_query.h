/* Asks the kernel for its sockets through sock_diag, which tells more than /proc/net does: peers,
 * backlogs and times. It answers for another network namespace only with CAP_SYS_ADMIN. As with
 * `ss`, the first query may make the kernel load a module. */
#ifndef USTACK_RELATIONS_SOCKET_QUERY_H
#define USTACK_RELATIONS_SOCKET_QUERY_H

#include "relations/socket_table.h"

/* Fills a table whose namespace and family are set, or leaves it empty if there is no answer. The
 * thread must be in that namespace. */
void socket_query(struct socket_table *table, int folder, int32_t tid);

#endif
