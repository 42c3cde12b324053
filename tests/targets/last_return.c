/* usage: last_return ADDRESS. Overwrites a return address, in a function that has the name of
 * glibc's start of a thread, and blocks. */
#include "chain.h"

static FRAME void thread_start(unsigned long address)
{
    ((volatile unsigned long *)__builtin_frame_address(0))[1] = address;
    CALL(outer());
}

int main(int count, char **words)
{
    CHECK(count == 2);
    CALL(thread_start(strtoul(words[1], NULL, 0)));
}
