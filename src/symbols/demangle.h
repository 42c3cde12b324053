/* Symbol names as people know them. */
#ifndef USTACK_SYMBOLS_DEMANGLE_H
#define USTACK_SYMBOLS_DEMANGLE_H

#include "base/alloc.h"

/* Without parameters, a version or Go's ABI suffix. The caller frees it. */
char *demangle(const char *symbol);

#endif
