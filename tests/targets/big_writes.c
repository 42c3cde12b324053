/* Keeps a pipe full, 1 MiB a call, and so is often found running inside a call that a stop cuts
 * short. Prints "short" for each write that was. */
#include "target.h"

static int ends[2];

static FRAME void *writer(void *unused)
{
    static char data[1 << 20];
    for (;;)
        if (write(ends[1], data, sizeof data) != sizeof data)
            dprintf(1, "short\n");
    return unused;
}

static FRAME void *reader(void *unused)
{
    static char data[1 << 16];
    while (read(ends[0], data, sizeof data) > 0)
        continue;
    return unused;
}

int main(void)
{
    CHECK(pipe(ends) == 0);
    start_worker(writer);
    start_worker(reader);
    PARK();
}
