/* Reads and names Python's frames. Nonsense fails the heap, and leaves the chain as far as it got.
 */
#ifndef USTACK_RUNTIME_PYTHON_FRAMES_H
#define USTACK_RUNTIME_PYTHON_FRAMES_H

#include "runtime/python/reader.h"

/* Appends one frame, without its place. */
void python_add_frame(struct python *python, uint64_t address, struct chain *frames);

/* These are the interpreter's hooks. A frame that Python's own tracebacks hide gets no function. */
void python_read_chain(struct interpreter *interpreter, const struct known_thread *known,
                       struct chain *frames);
void python_name_frame(struct interpreter *interpreter, struct chain_frame *frame);

#endif
