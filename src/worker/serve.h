/* The worker's side: answers requests until its parent closes the socket. */
#ifndef USTACK_WORKER_SERVE_H
#define USTACK_WORKER_SERVE_H

#include "capture/capture.h"
#include "object/opener.h"
#include "unwind/settings.h"

struct worker_settings {
    struct lookup_settings lookup;
    struct unwind_settings unwind;
    /* A worker sees it as it was at the fork. */
    const struct snapshot *snapshot;
    /* For the worker that walks in place: it keeps its capabilities, reads only unwind tables, and
     * works on the copy of the capture that it was forked with. */
    struct capture *in_place;
};

void worker_serve(int socket, const struct worker_settings *settings, struct opener *opener,
                  struct progress *progress);

#endif
