/* Peeks again and again at threads that would not hold still, to catch each in a nap. */
#ifndef USTACK_CAPTURE_WATCH_H
#define USTACK_CAPTURE_WATCH_H

#include "capture/remote.h"

void watch_threads(struct remote *remote, struct thread **threads, size_t count);

#endif
