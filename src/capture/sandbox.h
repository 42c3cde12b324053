/* Judges a target's seccomp filters. A stop makes sleeps, poll and timed futex waits resume through
 * restart_syscall, which a sandbox may forbid on pain of death. No filter can be read without a
 * stop, and equal counts of filters prove nothing. Every failure counts as a danger. */
#ifndef USTACK_CAPTURE_SANDBOX_H
#define USTACK_CAPTURE_SANDBOX_H

#include "capture/remote.h"

/* Tells whether the thread has a filter that could kill it for being stopped now. For a thread that
 * only computes, the answer can turn to false once it has been asked about for SANDBOX_WATCH. */
bool sandbox_could_kill(const struct remote *remote, int32_t tid);
/* A thread that neither sleeps nor spends time in the kernel is in no call that a stop could
 * restart, whatever its filter is. `sleeps` is its count of voluntary switches. */
bool sandbox_only_computes(const struct remote *remote, int32_t tid, uint64_t sleeps);
#define SANDBOX_WATCH (250 * MILLISECOND)

#endif
