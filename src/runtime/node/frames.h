/* Walks a thread's stack through V8's frames, and names them.
 *
 * The frames come from the thread's stack copy, so their order is always of one moment. But their
 * pointers lead into a heap that is read later, and whose objects may have moved. So a name is sure
 * only if two parts of the frame agree on it: its function must own its bytecode or its machine
 * code. */
#ifndef USTACK_RUNTIME_NODE_FRAMES_H
#define USTACK_RUNTIME_NODE_FRAMES_H

#include "runtime/node/functions.h"

enum { MOST_CONTEXTS = 8 };

/* What has been learnt of one thread's functions, for its next walk. It starts zeroed. */
struct owners {
    uint64_t *shared;
    size_t count;
    struct table by_frame_pointer;
};

struct js_stack {
    struct stack stack;   /* the whole stack, with its native frames; the caller owns it */
    bool has_lost_frames; /* some could not be named */
    /* Those of the outermost functions. Any of them may have moved. */
    uint64_t contexts[MOST_CONTEXTS];
};

void owners_deinit(struct owners *owners);
/* Reads the heap afresh. */
struct js_stack js_stack_walk(const struct v8 *v8, struct scripts *scripts, struct owners *owners,
                              struct thread *thread);

#endif
