/* Steps with libunwind, which Debian builds for the host's ABI alone: use these only on a
 * process whose CPU is arch_host(). They share static state, so only one thread may call them. */
#ifndef USTACK_UNWIND_LIBUNWIND_H
#define USTACK_UNWIND_LIBUNWIND_H

#include "unwind/step.h"

/* Steps by the site's row, which it must have. Returns false if libunwind fails or cannot be
 * trusted with this frame; `*to` is then spoilt, and cfi_step() takes over. */
bool libunwind_step(struct walk *walk, const struct cursor *from, const struct position *position,
                    struct cursor *to);

/* Steps by an EXIDX entry. The portable stepper must have run the entry first, because libunwind
 * trusts its length and does not notice a missing register or word. */
bool libunwind_step_exidx(struct walk *walk, const struct cursor *from,
                          const struct position *position, struct cursor *to);

/* Prepares to read a thread that the calling thread holds, or returns NULL for lack of memory.
 * If a walk_request has the result, both functions above read the thread's registers, stack and
 * tables through libunwind-ptrace. */
struct traced_thread *traced_thread_open(int32_t tid);
void traced_thread_close(struct traced_thread *thread);

#endif
