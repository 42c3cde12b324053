/* Turns mangled symbol names into readable ones. */
#ifndef USTACK_SYMBOLS_DEMANGLE_H
#define USTACK_SYMBOLS_DEMANGLE_H

#include "base/alloc.h"

/* Returns the name without a symbol version or Go's ABI suffix. As in gdb, it has the types of the
 * parameters in D and not in C++. The caller frees it. */
char *demangle(const char *symbol);

#endif
