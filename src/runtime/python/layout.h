/* Finds CPython in a file, and the offsets that suit its version. */
#ifndef USTACK_RUNTIME_PYTHON_LAYOUT_H
#define USTACK_RUNTIME_PYTHON_LAYOUT_H

#include "runtime/python/reader.h"

/* Returns the address that the file gives to _PyRuntime, or 0 if it holds no interpreter. */
uint64_t python_find_runtime(const struct object *object);
/* Returns false if the interpreter has not started, or, with a note, if it cannot be read. */
bool python_find_layout(struct python *python);

#endif
