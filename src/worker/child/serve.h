/* The worker's side: answers requests until its parent closes the socket. */
#ifndef USTACK_WORKER_CHILD_SERVE_H
#define USTACK_WORKER_CHILD_SERVE_H

#include "worker/protocol/entry.h"

void worker_serve(int socket, const struct worker_settings *settings, struct opener *opener,
                  struct progress *progress);

#endif
