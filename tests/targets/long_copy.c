/* usage: long_copy CALL. Never sleeps, and prints a line whenever the call returns short. */
#include "target.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

static char bytes[64 << 20];

/* Each call takes seconds, so a test is over before the first has returned. */
static INLINE void read_for_seconds(int source)
{
    enum { PIECES = 31 };
    struct iovec pieces[PIECES];
    for (int i = 0; i < PIECES; i++)
        pieces[i] = (struct iovec){bytes, sizeof bytes};
    for (;;)
        if (readv(source, pieces, PIECES) != PIECES * sizeof bytes)
            dprintf(1, "short\n");
}

int main(int argc, char **argv)
{
    const int source = open("/dev/urandom", O_RDONLY);
    CHECK(argc == 2 && source >= 0);
    memset(bytes, 1, sizeof bytes);
    /* Just after a boot the call copies nothing, but waits for a seed, and a stop does no harm. */
    CHECK(syscall(SYS_getrandom, bytes, 1, 0) == 1);
    ready();
    if (strcmp(argv[1], "readv") == 0)
        read_for_seconds(source);
    for (;;) {
        /* Since glibc 2.41, getrandom() may do its work without the kernel. */
        const ssize_t got = strcmp(argv[1], "read") == 0
                                ? read(source, bytes, sizeof bytes)
                                : syscall(SYS_getrandom, bytes, sizeof bytes, 0);
        if (got != sizeof bytes)
            dprintf(1, "short\n");
    }
}
