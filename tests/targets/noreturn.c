/* A call is the last instruction of its function, so the return address starts the next one. */
#include "target.h"

FRAME __attribute__((noreturn)) void hang(void)
{
    PARK();
    _exit(1);
}

FRAME void give_up(void)
{
    char buffer[100];
    KEEP(buffer);
    hang(); /* in give_up */
}

FRAME int neighbour(int n)
{
    return n + 1;
}

int main(void)
{
    CALL(give_up());
}
