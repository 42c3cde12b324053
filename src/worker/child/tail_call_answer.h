/* The worker's half of worker/parent/tail_call_gaps.h. */
#ifndef USTACK_WORKER_CHILD_TAIL_CALL_ANSWER_H
#define USTACK_WORKER_CHILD_TAIL_CALL_ANSWER_H

#include "symbols/scopes.h"

void answer_tail_calls(struct object *object, struct reader *in, struct buffer *out);

#endif
