/* The C half of main.go. */
#include "../../target.h"

void goInner(void);

static FRAME void c_inner(int call_back)
{
    if (call_back)
        CALL(goInner());
    ready();
    for (;;)
        pause();
}

FRAME void c_outer(int call_back)
{
    CALL(c_inner(call_back));
}
