/* Gives each thread its Python frames, and marks those that could not be confirmed. */
#ifndef USTACK_RUNTIME_PYTHON_STACKS_H
#define USTACK_RUNTIME_PYTHON_STACKS_H

#include "runtime/python/threads.h"

void python_read_stacks(struct python *python, struct python_threads *threads);

#endif
