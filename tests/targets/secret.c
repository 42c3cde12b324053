/* Naps with "secret of NAME" on its stack, and nowhere else. The stack keeps changing, so that each
 * sample of a profile has to walk it anew. */
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    char secret[64];
    snprintf(secret, sizeof secret, "secret of %s", argv[argc - 1]);
    puts("ready");
    fflush(stdout);
    for (volatile unsigned naps = 0; usleep(10000) == 0; naps++)
        continue;
    return puts(secret) < 0;
}
