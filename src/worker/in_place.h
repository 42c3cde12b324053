/* Holds a thread and walks its stack where it lies, keeping the pages that the walk reads. */
#ifndef USTACK_WORKER_IN_PLACE_H
#define USTACK_WORKER_IN_PLACE_H

#include "capture/capture.h"
#include "unwind/walk.h"

/* On success the thread's source is SOURCE_IN_PLACE. */
void walk_in_place(struct capture *capture, struct unwinder_state *unwinder, struct thread_ref ref);

#endif
