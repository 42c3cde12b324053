/* Reads the chain of Python frames behind a thread state. */
#ifndef USTACK_RUNTIME_PYTHON_FRAMES_H
#define USTACK_RUNTIME_PYTHON_FRAMES_H

#include "runtime/python/reader.h"

/* From 3.11, each native call of the evaluator keeps a record on the C stack. Its address tells
 * which native frame a Python frame runs in. */
struct python_anchor {
    uint64_t address; /* of the record's link to the calls outside it; 0 if there is no record */
    uint64_t link;
};

struct python_frame {
    uint64_t address, code, instruction;
    struct python_anchor anchor;
    bool has_own_evaluator; /* only before 3.11 */
    struct place place;
};

struct python_frames {
    struct python_frame *items; /* innermost first */
    size_t count;
};

#define AUTO_FRAMES __attribute__((cleanup(python_frames_deinit)))

void python_frames_deinit(struct python_frames *frames);
/* Appends one frame, without its place. */
void python_add_frame(struct python *python, uint64_t address, struct python_frames *frames);
/* Appends the frames of a thread state, without their places. */
void python_read_frames(struct python *python, uint64_t state, struct python_frames *frames);
/* Finds each frame's place. A frame that Python's own tracebacks hide gets no function. */
void python_name_frames(struct python *python, struct python_frames *frames);

#endif
