/* Works out registers that a peek lacks and that a debugger needs to unwind: the frame pointer, and
 * the link register. Each follows from the frames that a walk finds without it. */
#ifndef USTACK_UNWIND_FIRST_REGISTERS_H
#define USTACK_UNWIND_FIRST_REGISTERS_H

#include "unwind/request.h"

/* Walks the request's thread, and returns its registers with whatever the walk adds. `*guessed`
 * gets a bit for each that rests on a guessed frame. A guess is kept only if the walk goes on from
 * it to the outermost frame. */
struct registers unwind_first_registers(struct unwinder_state *state, struct walk_request *request,
                                        uint32_t *guessed);

#endif
