/* Turns the mangled names of C++, Rust, D and Fortran into readable ones. A hostile name can
 * cost the demangler much time and stack, so call this only in a worker. */
#ifndef USTACK_SYMBOLS_DEMANGLE_H
#define USTACK_SYMBOLS_DEMANGLE_H

#include "base/alloc.h"

/* Returns the name without a symbol version or Go's ABI suffix, and otherwise unchanged if it
 * cannot be demangled. As in gdb, it has the types of the parameters in D and not in C++. The
 * caller frees it. */
char *demangle(const char *symbol);

#endif
