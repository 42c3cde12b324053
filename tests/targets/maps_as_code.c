/* usage: maps_as_code FILE. Maps it executable twice, and blocks. */
#include "chain.h"

#include <fcntl.h>

int main(int count, char **words)
{
    CHECK(count == 2);
    const int file = open(words[1], O_RDONLY);
    for (int i = 0; i < 2; i++) {
        CHECK(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0) != MAP_FAILED);
        CHECK(mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    }
    CALL(outer());
}
