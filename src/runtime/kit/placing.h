/* Puts the frames that a runtime has named into a stack, instead of machine frames or above them.
 *
 * A stack takes over every place that it is given. */
#ifndef USTACK_RUNTIME_KIT_PLACING_H
#define USTACK_RUNTIME_KIT_PLACING_H

#include "runtime/kit/inspection.h"

/* A word that one native call of the evaluator keeps on the C stack, and that call's link to those
 * outside it. Its address tells which native frame an interpreted one runs in. */
struct chain_anchor {
    uint64_t address; /* 0 if there is no such word */
    uint64_t link;
};

struct chain_frame {
    /* Two readings have seen the same call if they agree on these three. */
    uint64_t address, code, instruction;
    /* A runtime gives one of these two. Without anchors, the calls of its evaluator are counted. */
    struct chain_anchor anchor;
    uint32_t
        ends_evaluator; /* 1 if it is the outermost frame that one call of the evaluator runs */
    bool is_gap;        /* it stands for the frames that chain_keep_ends() has left out */
    struct place place; /* without a function if the frame is hidden */
};

/* The frames that an interpreter keeps in its heap for one thread or task, innermost first. */
struct chain {
    struct chain_frame *items;
    size_t count;
};

/* What is in doubt about a chain. */
struct chain_doubts {
    size_t unconfirmed; /* this many of its innermost frames may be false */
    bool was_running;   /* so the innermost call of the evaluator may not have its frame yet */
};

#define AUTO_CHAIN __attribute__((cleanup(chain_deinit)))

void chain_deinit(struct chain *chain);
/* Appends a frame, unless the chain runs in a circle or past a limit, which fails the heap. */
void chain_add(struct chain *chain, struct heap *heap, struct chain_frame frame);
/* Cuts a chain that is not named yet down to HEAP_MOST_FRAMES, with a note. One that was too long
 * to follow to its end keeps its innermost frames, and the heap is then good again. */
void chain_keep_ends(struct inspection *inspection, struct chain *chain);
/* Returns the index of the native frame above which a running thread's innermost frame would go, or
 * NOT_FOUND if that is uncertain. */
size_t chain_first_host(const struct inspection *inspection, const struct thread *thread,
                        const struct chain *chain, const char *evaluator);
/* Moves the chain's places into the thread's stack, each above the native frame that runs it.
 * `evaluator` starts the name of that frame's function, or is NULL if the chain has anchors. */
void chain_place(const struct inspection *inspection, struct thread *thread, struct chain *chain,
                 const char *evaluator, struct chain_doubts doubts);

/* Lets a place stand instead of the stack's last machine frame. Inlined ones come first. */
void stack_name_last(struct stack *stack, struct place place);
/* Appends a frame that stands for some that could not be found. */
void stack_add_gap(struct stack *stack);

#endif
