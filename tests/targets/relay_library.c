/* A library in mid-stack, which loader.c calls and which calls back. */
#include "target.h"

static FRAME void stale(int depth)
{
    if (depth > 0)
        CALL(stale(depth - 1));
}

static FRAME void hidden(void (*callback)(void))
{
    char buffer[256];
    KEEP(buffer);
    CALL(callback());
}

FRAME void relay(void (*callback)(void))
{
    CALL(stale(16));
    CALL(hidden(callback));
}

/* Other names for it, as the C library has for most of its functions. */
extern __typeof__(relay) __relay __attribute__((alias("relay"))); /* NOLINT */
static __typeof__(relay) a_local_relay __attribute__((alias("relay"), used));
