/* Reads a sleeping thread's stack through /proc, without stopping it. */
#ifndef USTACK_CAPTURE_PEEK_H
#define USTACK_CAPTURE_PEEK_H

#include "capture/remote.h"
#include "proc/scheduler.h"

enum peek_result {
    PEEK_CONFIRMED, /* the thread did not run from before its registers were read until after its
                       stack was */
    PEEK_RUNNING,
    PEEK_MOVED,
    PEEK_DENIED,
    PEEK_GONE,
};

/* The thread gets registers, a stack copy and its wait only if the peek is confirmed. */
enum peek_result peek_thread(struct remote *remote, struct thread *thread);
/* Peeks until the result is anything but PEEK_MOVED, at most `attempts` times. */
enum peek_result peek_repeatedly(struct remote *remote, struct thread *thread, int attempts);
/* Makes the result the reason why the thread has no stack, if it has none. */
void peek_note_result(struct remote *remote, struct thread *thread, enum peek_result result);
/* Tells whether a thread that a stop woke is back asleep in the call that it was in before. If so,
 * remote_still_sleeps() counts from now. */
bool peek_finds_same_wait(struct remote *remote, const struct thread *thread);
/* A sleeper that the last sample stopped needs a CPU to get back into its call, and reads as
 * running until then. This waits for it, so that our stop is not taken for its own work. */
void peek_await_resumed_sleep(const struct remote *remote, const struct thread *thread);

#endif
