/* Starts many busy threads and execs itself, again and again. It prints a line each time. */
#include "target.h"

#include <sched.h>

static void *yield_for_ever(void *unused)
{
    for (;;)
        sched_yield();
    return unused;
}

int main(int argc, char **argv)
{
    (void)argc;
    ready();
    for (int i = 0; i < 40; i++)
        CHECK(pthread_create(&(pthread_t){0}, NULL, yield_for_ever, NULL) == 0);
    usleep(3000);
    execv(argv[0], argv);
    return 1;
}
