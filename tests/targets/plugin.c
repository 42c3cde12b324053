/* A plugin for running.c. Build it with -DCOLOR=NAME. */
#include "target.h"

static FRAME void COLOR(void (*compute)(long))
{
    CALL(compute(300));
}

void enter(void (*compute)(long))
{
    CALL(COLOR(compute));
}
