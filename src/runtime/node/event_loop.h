/* Tells of an event loop that its thread keeps from polling, by a call that blocks or by running.
 *
 * libuv notes the time at each turn of a loop. If that is a second old while the thread is in
 * JavaScript, a task says so, under the thread's id. If the loop has a timer that is overdue or a
 * server that listens, the task is that, and waits for the thread, which makes a finding. Otherwise
 * it is the loop itself, and waits for nothing. */
#ifndef USTACK_RUNTIME_NODE_EVENT_LOOP_H
#define USTACK_RUNTIME_NODE_EVENT_LOOP_H

#include "runtime/node/frames.h"

/* The thread has the stack that was walked along with these contexts. */
void event_loop_inspect(const struct v8 *v8, const struct known_thread *known,
                        const uint64_t contexts[MOST_CONTEXTS]);

#endif
