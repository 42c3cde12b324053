/* Gathers what links one thread's wait to another thread or process. */
#ifndef USTACK_CAPTURE_RELATIONS_H
#define USTACK_CAPTURE_RELATIONS_H

#include "base/clock.h"
#include "model/snapshot.h"

/* Names sockets, lists who holds the pipes, sockets and locks that are waited for, and takes the
 * second look that a deadlock needs. False if the deadline cut it short. */
bool relations_capture(struct snapshot *snapshot, struct deadline deadline);

#endif
