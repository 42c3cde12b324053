/* Finds the values of each frame's arguments, for --args. Nothing fails: a value whose location
 * is not known is shown as <optimized out>, and a guessed frame gets no values. */
#ifndef USTACK_SYMBOLS_ARGUMENTS_H
#define USTACK_SYMBOLS_ARGUMENTS_H

#include "symbols/values.h"

/* Adds one text to `thread->arguments`, which owns it, for each native frame as it is printed,
 * inlined ones included. The text is NULL where nothing is known. `registers` has an entry for
 * each frame of the thread's stack. */
void arguments_resolve(struct value_source *source, struct thread *thread,
                       const struct registers *registers);

#endif
