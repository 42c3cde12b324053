/* Frames in code that was generated at run time, for which no file has tables. The code is read
 * through the request's supply, as it is now, and may have changed since the capture. */
#ifndef USTACK_UNWIND_GENERATED_H
#define USTACK_UNWIND_GENERATED_H

#include "unwind/step.h"

/* These two are true outside modules, and for ROLE_GENERATED. */
bool position_is_generated(const struct position *position);
bool frame_is_generated(struct unwinder_state *state, const struct process *process,
                        const struct frame *frame);
/* Call this before stepping out of such a frame. Returns END_NONE if
 * the walk may go on, and otherwise the end for its stack, as when a runtime will walk these
 * frames later. It may clear the request's `may_get_registers`. */
enum stack_end generated_code_prepare(struct walk *walk, const struct cursor *from);
/* Tells whether the code is seen to return through the frame record that fp points at. Otherwise
 * that record may belong to an older frame, and a step through it would skip callers. */
bool generated_code_owns_record(struct walk *walk, const struct cursor *from);

#endif
