/* usage: hoard mappings|descriptors COUNT. Holds that many, and blocks reading a pipe. */
#include "target.h"

static FRAME void wait_for_input(int fd)
{
    char byte;
    ready();
    KEEP(read(fd, &byte, 1));
}

int main(int count, char **words)
{
    int ends[2];
    CHECK(count == 3 && pipe(ends) == 0);
    for (long left = strtol(words[2], NULL, 10); left > 0; left--) {
        /* Neighbours differ in their protection, so that the kernel cannot merge them. */
        if (strcmp(words[1], "mappings") == 0)
            CHECK(mmap(NULL, 4096, PROT_READ | (left % 2 ? PROT_EXEC : 0),
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
        else
            CHECK(dup(ends[1]) >= 0);
    }
    CALL(wait_for_input(ends[0]));
}
