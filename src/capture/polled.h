/* Finds the descriptors that are polled by poll, select and epoll. */
#ifndef USTACK_CAPTURE_POLLED_H
#define USTACK_CAPTURE_POLLED_H

#include "capture/remote.h"

/* Lists those of poll and select. Call this at once, since the lists are in the target's memory. */
void polled_from_arguments(struct remote *remote, struct wait *wait);
/* Finds out what each of the descriptors is that the wait already lists. */
void polled_identify_listed(struct remote *remote, struct wait *wait);
/* Lists those of epoll, and finds out what each of the wait's descriptors is. */
void polled_identify(struct remote *remote, struct thread *thread);

#endif
