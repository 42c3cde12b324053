/* Turns mangled symbol names into readable ones. */
#ifndef USTACK_SYMBOLS_DEMANGLE_H
#define USTACK_SYMBOLS_DEMANGLE_H

#include "base/alloc.h"

/* Returns the name without parameters, a symbol version or Go's ABI suffix. The caller frees it. */
char *demangle(const char *symbol);

#endif
