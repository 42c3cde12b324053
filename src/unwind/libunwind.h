/* Steps with libunwind, which Debian builds for the host's ABI alone. */
#ifndef USTACK_UNWIND_LIBUNWIND_H
#define USTACK_UNWIND_LIBUNWIND_H

#include "unwind/step.h"

/* False for what libunwind cannot be trusted with, or fails at: the portable stepper takes over. */
bool libunwind_step(struct walk *walk, const struct cursor *from, const struct position *position,
                    struct cursor *to);

/* The same for an EXIDX entry, which must have been run by the portable stepper first: libunwind
 * trusts its length, and does not notice a register or a word that is missing. */
bool libunwind_step_exidx(struct walk *walk, const struct cursor *from,
                          const struct position *position, struct cursor *to);

/* A thread that we hold, read through libunwind-ptrace. */
struct traced_thread;

struct traced_thread *traced_thread_open(int32_t tid);
void traced_thread_close(struct traced_thread *thread);
/* Overwrites each register that the library can read. */
void traced_thread_registers(struct traced_thread *thread, struct registers *registers);
bool traced_thread_read(struct traced_thread *thread, uint64_t address, uint64_t *word);

#endif
