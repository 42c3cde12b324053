/* Gives each thread of an interpreter its frames. The runtime only says how to follow a chain and
 * how to name a frame. The kit decides how often to read, what is sure (sure.h) and where the
 * frames go, and keeps both ends of a chain that is too long.
 *
 * A runtime embeds `struct interpreter` in its own state, and its hooks find that state with
 * CONTAINER_OF. They report nonsense by failing the heap, which is expected of a running thread.
 *
 * The hooks must read the target only through the inspection's heap, and `read_chain` must read
 * whatever changes as the thread runs, and keep nothing from one call to the next. The kit then
 * learns by itself which pages hold a thread's frames, has a moving thread captured again together
 * with them, and lets the same hooks read that copy. tests/helpers/tearing.bash tests all this. */
#ifndef USTACK_RUNTIME_KIT_INTERPRETER_H
#define USTACK_RUNTIME_KIT_INTERPRETER_H

#include "runtime/kit/placing.h"
#include "runtime/kit/sure.h"

struct interpreter {
    struct inspection *inspection;
    /* Appends the thread's frames with chain_add(), without their places. */
    void (*read_chain)(struct interpreter *interpreter, const struct known_thread *known,
                       struct chain *chain);
    /* Fills in the frame's place, but for `runtime` and `guessed`. It may see later memory than
     * `read_chain` did, so it should need only what lasts, such as names and line tables. */
    void (*name_frame)(struct interpreter *interpreter, struct chain_frame *frame);
    const char *evaluator; /* as chain_place() takes it */

    /* The rest may be left zero. */

    /* Tells whether a thread has left the runtime since it was listed, so that its unreadable
     * frames deserve no note. */
    bool (*has_ended)(struct interpreter *interpreter, const struct known_thread *known);
    /* Describes the thread's list of frames. Give it if they are allocated one by one; frames in an
     * array need none. */
    struct heap_trail (*trail_of)(struct interpreter *interpreter,
                                  const struct known_thread *known);
    struct turns *turns;
    /* The innermost frame is complete, and at its true line, whenever code of another file runs.
     * Otherwise that frame is marked in every running thread. */
    bool calls_out_with_whole_frames;
};

/* Reads every thread that has an address in the roster, and notes what it could not read. Returns
 * false if some thread is to be captured again. The whole inspection is then discarded and
 * repeated, so the runtime may skip its locks and tasks. */
bool interpreter_read_stacks(struct interpreter *interpreter);
/* Names the chain of a task that is on no thread, until the heap fails, and moves its places into a
 * stack that the caller owns. Whether they are sure is for the caller to prove. */
struct stack interpreter_task_stack(struct interpreter *interpreter, struct chain *chain);

#endif
