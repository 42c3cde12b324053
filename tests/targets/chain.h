/* The plain call chain: outer calls middle calls inner, which blocks. */
#include "target.h"

/* Returns before the chain goes on, but leaves return addresses behind in what becomes middle's
 * buffer. A tool that guesses from the stack's contents reports it. */
static FRAME void stale(int depth)
{
    if (depth > 0)
        CALL(stale(depth - 1));
}

static FRAME void inner(void)
{
    PARK();
}

static FRAME void middle(void)
{
    char buffer[256];
    KEEP(buffer);
    CALL(inner());
}

static FRAME void outer(void)
{
    CALL(stale(16));
    CALL(middle());
}
