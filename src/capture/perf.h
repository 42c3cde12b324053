/* The capture method that takes one perf sample of a running thread, without stopping it. */
#ifndef USTACK_CAPTURE_PERF_H
#define USTACK_CAPTURE_PERF_H

#include "capture/remote.h"

/* A thread that falls asleep first is peeked instead. One that gives no sample is left with the
 * reason in `spared`, and one for which perf is refused is left as it was. */
void perf_threads(struct remote *remote, struct thread **threads, size_t count);
/* Watches a thread for some milliseconds of its CPU time. Tells whether it spent them all in its
 * own code, so that a stop is unlikely to meet a system call. */
bool perf_sees_only_user_code(struct remote *remote, const struct thread *thread);
/* A batch of threads gets this long for that proof. */
#define PROOF_TIME SECOND

#endif
