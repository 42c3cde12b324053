/* The worker's side of asking for memory in the middle of a job. */
#ifndef USTACK_WORKER_CHILD_PAGE_CLIENT_H
#define USTACK_WORKER_CHILD_PAGE_CLIENT_H

#include "worker/protocol/messages.h"

struct page_client {
    struct page_supply supply;
    int socket;
    size_t subject; /* the place in the job of the thread that is being worked on */
    /* In a job on a whole process, its threads. A thread's place is then its index among them. */
    const struct thread *threads;
    struct buffer message;
};

void page_client_init(struct page_client *client, int socket);

#endif
