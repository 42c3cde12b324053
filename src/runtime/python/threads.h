/* Lists Python's thread states, and ties them to the process's threads. */
#ifndef USTACK_RUNTIME_PYTHON_THREADS_H
#define USTACK_RUNTIME_PYTHON_THREADS_H

#include "runtime/python/reader.h"

/* Fills the roster, `states` and `interpreters`, and gives each thread the name that the module
 * `threading` has for it. Lists that cannot be followed to their ends get a note. */
void python_read_threads(struct python *python);
/* Frees `states` and `interpreters`. */
void python_forget_threads(struct python *python);
/* This is the interpreter's `has_ended` hook. */
bool python_has_ended(struct interpreter *interpreter, const struct known_thread *known);

#endif
