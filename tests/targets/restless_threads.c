/* Threads that are seen at a few hundred places by a profile, and have used CPU at every sample. */
#include "target.h"

enum { THREADS = 4, DEPTH = 40, FRAME_BYTES = 1000, SPINS = 20000 };

static FRAME void descend(unsigned depth)
{
    volatile char room[FRAME_BYTES];
    room[0] = 0;
    if (depth)
        descend(depth - 1);
    for (unsigned i = 0; !depth && i < SPINS; i++)
        room[0] = 1;
    if (!depth)
        usleep(200);
    KEEP(room);
}

static void *wander(void *unused)
{
    for (unsigned turn = 0;; turn++)
        descend(turn % DEPTH);
    return unused;
}

int main(void)
{
    for (int i = 0; i < THREADS; i++)
        start_worker(wander);
    PARK();
}
