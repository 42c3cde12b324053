/* Lets a worker without privilege have files opened by a process that kept it. That is a process of
 * its own because an open, or a close, on a hung file system cannot always be killed. */
#ifndef USTACK_WORKER_CHILD_REMOTE_OPENER_H
#define USTACK_WORKER_CHILD_REMOTE_OPENER_H

#include "object/opener.h"

struct remote_opener {
    struct opener opener;
    int socket; /* -1 to open directly, when the worker has lost no rights */
    const struct lookup_settings *settings;
    struct progress *progress;
};

void remote_opener_init(struct remote_opener *opener, int socket,
                        const struct lookup_settings *settings, struct progress *progress);
/* Answers requests until the worker has gone. */
void remote_opener_serve(int socket, const struct lookup_settings *settings,
                         struct progress *progress);

#endif
