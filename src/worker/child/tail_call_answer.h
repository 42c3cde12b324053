/* The worker's half of worker/parent/tail_call_gaps.h. Takes the pairs of frames off a request for
 * lines, and adds the lost callers of each to the reply: none, where they cannot be proven. */
#ifndef USTACK_WORKER_CHILD_TAIL_CALL_ANSWER_H
#define USTACK_WORKER_CHILD_TAIL_CALL_ANSWER_H

#include "symbols/scopes.h"

void answer_tail_calls(struct object *object, struct reader *in, struct buffer *out);

#endif
