/* Holds a thread with ptrace. Every ptrace request is in hold.c, except for the reads that
 * libunwind-ptrace makes.
 *
 * A thread that was seized but never stopped cannot be detached; only the end of the tracer
 * lets it go. So hold from a task that ends soon after: see pool_run_apart(). */
#ifndef USTACK_CAPTURE_HOLD_H
#define USTACK_CAPTURE_HOLD_H

#include "base/clock.h"
#include "model/snapshot.h"

#include "arch/arch.h"

enum hold_state { HOLD_NONE, HOLD_SEIZED, HOLD_STOPPED, HOLD_GONE };

struct hold {
    enum hold_state state;
    int32_t tid;
    int signal;    /* to hand back on release */
    int64_t since; /* the last moment at which it was known not to have stopped */
};

/* Call once in the tracer, before it seizes a second thread. */
void hold_prepare(void);
/* Sleeps until any seized thread may have stopped, or for that long. */
void hold_await_any(int64_t longest);
/* Attaches without disturbing the thread. False with errno set if that is refused. */
bool hold_seize(struct hold *hold, int32_t pid, int32_t tid);
void hold_interrupt(struct hold *hold);
/* Looks, without waiting, whether it has stopped or exited. */
enum hold_state hold_poll(struct hold *hold);
/* Returns the size of the register set, or 0. */
size_t hold_read_regset(const struct hold *hold, uint32_t type, uint8_t *out, size_t size);
/* Returns a stopped thread's thread pointer, or 0. `general` is its NT_PRSTATUS set. */
uint64_t hold_thread_pointer(const struct hold *hold, const struct arch *arch, struct span general);
/* Lets a stopped thread go on as it was found. Returns how long it was held, in microseconds. */
uint32_t hold_release(struct hold *hold);

#endif
