/* The opener's side: opens files for one worker, which has no rights and cannot open any. It is a
 * process of its own because an open, or a close, on a hung file system cannot always be killed.
 *
 * The opener keeps the caller's rights, so it takes no pid, address or offset from the worker.
 * Those come from the parent, as a grant for each file, and the worker only names the file. */
#ifndef USTACK_WORKER_CHILD_OPENER_SERVER_H
#define USTACK_WORKER_CHILD_OPENER_SERVER_H

#include "object/opener.h"

/* Answers requests until the worker or the parent has gone. A request for a file that was not
 * granted fails with EPERM. */
void opener_serve(int worker, int parent, const struct lookup_settings *settings,
                  struct progress *progress);

#endif
