/* Exits with the number of SIGINTs that came in one burst. It spins, so that it takes each at once
 * and two cannot merge while pending. */
#include "target.h"

static volatile sig_atomic_t interrupts;

static void count(int number)
{
    interrupts += number == SIGINT;
}

int main(void)
{
    signal(SIGINT, count);
    ready();
    while (!interrupts)
        continue;
    usleep(200000);
    return interrupts;
}
