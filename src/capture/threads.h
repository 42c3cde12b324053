/* The first look at a process's threads. */
#ifndef USTACK_CAPTURE_THREADS_H
#define USTACK_CAPTURE_THREADS_H

#include "capture/capture.h"
#include "capture/remote.h"

/* Gives each thread its name and state, and its stack by the lightest step that `options` allow.
 * Under STOP_ALL it only peeks. Threads that were looked at before are left alone. */
void threads_capture(struct remote *remote, struct thread *threads, size_t count,
                     const struct capture_options *options);

#endif
