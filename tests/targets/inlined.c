/* A call chain that only debug information can show: inner and middle are inlined into outer. */
#include "target.h"

static INLINE void inner(void)
{
    ready();
    pause(); /* in inner */
    puts("the return address belongs to this line");
}

static INLINE void middle(void)
{
    inner(); /* in middle */
    puts("middle is done");
}

static FRAME void outer(void)
{
    middle(); /* in outer */
    puts("outer is done");
}

int main(void)
{
    CALL(outer());
}
