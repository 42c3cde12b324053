/* Gives each thread of an interpreter its frames. The runtime only says how to follow a chain and
 * how to name a frame. The kit decides how often to read, what is sure and where the frames go.
 *
 * A runtime embeds `struct interpreter` in its own state, and its hooks find that state with
 * CONTAINER_OF. They report nonsense by failing the heap, which is expected of a running thread. */
#ifndef USTACK_RUNTIME_KIT_INTERPRETER_H
#define USTACK_RUNTIME_KIT_INTERPRETER_H

#include "runtime/kit/placing.h"
#include "runtime/kit/sure.h"

struct interpreter {
    struct inspection *inspection;
    /* Appends the thread's frames with chain_add(), without their places. */
    void (*read_chain)(struct interpreter *interpreter, const struct known_thread *known,
                       struct chain *chain);
    /* Fills in the frame's place, but for `runtime` and `guessed`. */
    void (*name_frame)(struct interpreter *interpreter, struct chain_frame *frame);
    const char *evaluator; /* as chain_place() takes it */

    /* These two may be NULL. The first tells whether a thread has left the runtime since it was
     * listed, so that its unreadable frames deserve no note. */
    bool (*has_ended)(struct interpreter *interpreter, const struct known_thread *known);
    struct turns *turns;
};

/* Reads every thread that has an address in the roster, and notes what it could not read. */
void interpreter_read_stacks(struct interpreter *interpreter);
/* Names the chain of a task that is on no thread, until the heap fails, and moves its places into a
 * stack that the caller owns. Whether they are sure is for the caller to prove. */
struct stack interpreter_task_stack(struct interpreter *interpreter, struct chain *chain);

#endif
