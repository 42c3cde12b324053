/* Holds a thread with ptrace. Every ptrace request is in hold.c, except for the reads that
 * libunwind-ptrace makes.
 *
 * A thread that was seized but never stopped cannot be detached; only the end of the tracer
 * lets it go. So hold from a thread or process that ends soon after: see pool_run_apart(). */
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

/* This much of a stack can be copied to the pool's scratch buffer without a page fault of ours,
 * which would lengthen the target's pause. */
enum { HELD_COPY = 64 << 10 };

/* Call once in the tracer, before it seizes a thread. A tracer that loses its CPU holds its threads
 * meanwhile, so one that `holds_briefly` is put before everything else. */
void hold_prepare(bool holds_briefly);
/* Sleeps until any seized thread may have stopped, or for a tenth of a millisecond. */
void hold_await_any(void);
/* Attaches without disturbing the thread. False with errno set if that is refused. */
bool hold_seize(struct hold *hold, int32_t pid, int32_t tid);
void hold_interrupt(struct hold *hold);
/* Looks, without waiting, whether it has stopped or exited. */
enum hold_state hold_poll(struct hold *hold);
/* Tells whether the thread has stopped for a signal that this descriptor of ours sent it. */
bool hold_signal_is_from(const struct hold *hold, int fd);
/* Returns the size of the register set, or 0. */
size_t hold_read_regset(const struct hold *hold, uint32_t type, uint8_t *out, size_t size);
/* A stopped thread's general registers, both as the kernel gives them and by number. */
struct held_registers {
    uint8_t bytes[MAX_REGSET_SIZE];
    struct span regset;
    struct registers registers;
};

/* Returns false if the thread has gone, or its registers are of another ABI. */
bool hold_read_registers(const struct hold *hold, const struct arch *arch,
                         struct held_registers *out);
/* Returns a stopped thread's thread pointer, or 0. `general` is its NT_PRSTATUS set. */
uint64_t hold_thread_pointer(const struct hold *hold, const struct arch *arch, struct span general);
/* Lets a stopped thread go on as it was found. Returns how long it was held, in microseconds. */
uint32_t hold_release(struct hold *hold);

#endif
