/* usage: go_host LIBRARY... Starts goroutines in each copy of go/library, and waits in the last. */
#include "target.h"

#include <dlfcn.h>

static FRAME void place_order(void *library)
{
    CALL(((void (*)(void))dlsym(library, "Request"))());
}

int main(int argc, char **argv)
{
    void *library = NULL;
    allow_tracing();
    for (int i = 1; i < argc; i++) {
        CHECK((library = dlopen(argv[i], RTLD_NOW)));
        ((void (*)(int))dlsym(library, "Start"))(10 * i);
    }
    CALL(place_order(library));
}
