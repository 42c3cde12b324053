/* Steps with libunwind, which Debian builds for the host's ABI alone. */
#ifndef USTACK_UNWIND_LIBUNWIND_H
#define USTACK_UNWIND_LIBUNWIND_H

#include "unwind/step.h"

/* Returns false if libunwind fails or cannot be trusted with this frame. The portable stepper then
 * takes over. */
bool libunwind_step(struct walk *walk, const struct cursor *from, const struct position *position,
                    struct cursor *to);

/* Steps by an EXIDX entry. The portable stepper must have run the entry first, because libunwind
 * trusts its length and does not notice a missing register or word. */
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
