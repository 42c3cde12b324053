/* Finds out what a thread's system call is waiting for. */
#ifndef USTACK_CAPTURE_WAITS_H
#define USTACK_CAPTURE_WAITS_H

#include "base/clock.h"
#include "capture/remote.h"
#include "proc/scheduler.h"

/* `remote->tid` is the thread in the call. */
struct wait wait_from_line(struct remote *remote, const struct syscall_line *line);

#endif
