/* Finds the values of each frame's arguments. */
#ifndef USTACK_SYMBOLS_ARGUMENTS_H
#define USTACK_SYMBOLS_ARGUMENTS_H

#include "symbols/values.h"

/* Sets `thread->arguments`. `registers` has an entry for each frame of the thread's stack. */
void arguments_resolve(struct value_source *source, struct thread *thread,
                       const struct registers *registers);

#endif
