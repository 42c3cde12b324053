/* usage: long_copy CALL. Never sleeps, and prints a line whenever the call returns short. */
#include "target.h"

#include <fcntl.h>
#include <sys/syscall.h>

static char bytes[64 << 20];

int main(int argc, char **argv)
{
    const int source = open("/dev/urandom", O_RDONLY);
    CHECK(argc == 2 && source >= 0);
    memset(bytes, 1, sizeof bytes);
    ready();
    for (;;) {
        /* Since glibc 2.41, getrandom() may do its work without the kernel. */
        const ssize_t got = strcmp(argv[1], "read") == 0
                                ? read(source, bytes, sizeof bytes)
                                : syscall(SYS_getrandom, bytes, sizeof bytes, 0);
        if (got != sizeof bytes)
            dprintf(1, "short\n");
    }
}
