#include "base/library.h"

#ifndef USTACK_STATIC

#include <dlfcn.h>
#include <stddef.h>

any_function *library_function(const char *library, const char *name)
{
    void *handle = dlopen(library, RTLD_NOW);
    return handle ? (any_function *)dlsym(handle, name) : NULL;
}

#endif
