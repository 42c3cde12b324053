/* Captures a thread again together with a few pages of a runtime's heap (model/heap_plan.h), which
 * a perf sample cannot bring. A sleeper is peeked. A running thread is held for the copy: by a trap
 * in its own code, or where perf is refused or no trap is possible by the same stop as gave its
 * stack.
 *
 * That may fail, and then the thread keeps its earlier capture. Call these from an item of the
 * pool.
 */
#ifndef USTACK_CAPTURE_MOMENT_H
#define USTACK_CAPTURE_MOMENT_H

#include "capture/remote.h"

/* Tells whether the options and the thread allow a try. It reads nothing, so any thread may ask. */
bool moment_is_offered(const struct process *process, const struct thread *thread);
/* Takes over each thread's `heap_plan`, if it has one. From then on, in later samples too, every
 * peek and stop of the thread copies those pages. */
void moment_capture(struct remote *remote, struct thread **threads, size_t count);

#endif
