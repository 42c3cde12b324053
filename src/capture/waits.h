/* Finds out what a thread's system call is waiting for. */
#ifndef USTACK_CAPTURE_WAITS_H
#define USTACK_CAPTURE_WAITS_H

#include "base/clock.h"
#include "capture/peek.h"

/* `remote->tid` is the thread in the call. */
struct wait wait_from_line(struct remote *remote, const struct syscall_line *line);
/* The pipe or socket behind a descriptor; for anything else, only its device and inode. */
struct channel channel_of_descriptor(const struct remote *remote, int32_t descriptor);
/* Lists the pipe ends, sockets and file locks that the process holds. `kinds` is a set of bits. */
void channels_list(struct remote *remote, unsigned kinds);

#endif
