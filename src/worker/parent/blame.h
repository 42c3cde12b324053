/* Decides which file is to blame for a worker that has crashed or stalled, and trusts that file one
 * step less, with a note for the user. The worker's progress is as untrusted as the worker, so the
 * blame can fall only on a file that it was given, and on those that share its hung mount. */
#ifndef USTACK_WORKER_PARENT_BLAME_H
#define USTACK_WORKER_PARENT_BLAME_H

#include "worker/parent/state.h"

/* Returns whether anything will be different on a retry. */
bool blame_file(struct workers *workers, const struct worker *worker,
                const struct progress *progress, bool stalled);

#endif
