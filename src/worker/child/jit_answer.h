/* Answers REQUEST_JIT_MODULES: reads the code that a process has registered through gdb's JIT
 * interface. Code that cannot be read is left out of the reply. */
#ifndef USTACK_WORKER_CHILD_JIT_ANSWER_H
#define USTACK_WORKER_CHILD_JIT_ANSWER_H

#include "model/snapshot.h"
#include "object/object.h"

void answer_jit_modules(struct objects *objects, struct page_supply *supply, struct reader *in,
                        struct buffer *out);

#endif
