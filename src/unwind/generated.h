/* Frames in code that was generated at run time, for which no file has tables. */
#ifndef USTACK_UNWIND_GENERATED_H
#define USTACK_UNWIND_GENERATED_H

#include "unwind/step.h"

/* Prepares the step out of such a frame. Returns END_NOT_UNWOUND if the walk may go on. */
enum stack_end generated_code_prepare(struct walk *walk, const struct cursor *from);
/* Tells whether the code is seen to return through the frame record that fp points at. Otherwise
 * that record may belong to an older frame, and a step through it would skip callers. */
bool generated_code_owns_record(struct walk *walk, const struct cursor *from);

#endif
