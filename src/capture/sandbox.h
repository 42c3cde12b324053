/* Judges seccomp filters. A stop makes sleeps, poll and timed futex waits resume through
 * restart_syscall, which a sandbox may forbid on pain of death, and no filter can be read. */
#ifndef USTACK_CAPTURE_SANDBOX_H
#define USTACK_CAPTURE_SANDBOX_H

#include "capture/remote.h"

/* Tells whether the thread has a filter that could kill it for being stopped. */
bool sandbox_could_kill(const struct remote *remote, int32_t tid);

#endif
