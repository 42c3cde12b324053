/* The first look at a process's threads. */
#ifndef USTACK_CAPTURE_THREADS_H
#define USTACK_CAPTURE_THREADS_H

#include "capture/remote.h"

/* Gives each thread its name and state, and peeks at it once. This disturbs no thread. Those that
 * have had their look are left alone. */
void threads_look(struct remote *remote, struct thread *threads, size_t count);

#endif
