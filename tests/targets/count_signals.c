/* Exits with the number of SIGINTs and SIGTERMs that came in one burst. It spins, so that it takes
 * each at once and two cannot merge while pending. */
#include "target.h"

static volatile sig_atomic_t got;

static void count(int number)
{
    got += number == SIGTERM || number == SIGINT;
}

int main(void)
{
    signal(SIGTERM, count);
    signal(SIGINT, count);
    ready();
    while (!got)
        continue;
    usleep(200000);
    return got;
}
