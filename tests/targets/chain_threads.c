/* The plain call chain in a worker and in the main thread. */
#include "chain.h"

static FRAME void *worker(void *unused)
{
    CALL(outer());
    return unused;
}

int main(void)
{
    start_worker(worker);
    CALL(outer());
}
