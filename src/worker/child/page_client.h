/* The worker's side of asking for memory and for files in the middle of a job. Each call waits for
 * its answer. If the parent or the opener has gone, the worker exits. */
#ifndef USTACK_WORKER_CHILD_PAGE_CLIENT_H
#define USTACK_WORKER_CHILD_PAGE_CLIENT_H

#include "object/opener.h"
#include "worker/protocol/messages.h"

struct page_client {
    struct page_supply supply;
    struct opener opener;
    int socket, opener_socket;
    size_t subject; /* the index in the job of the thread that is being worked on */
    /* In a job on a whole process, its threads. Each is then known by its index among them. */
    const struct thread *threads;
    struct buffer message;
};

void page_client_init(struct page_client *client, int socket, int opener_socket);

#endif
