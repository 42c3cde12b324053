/* For AArch64. Sleeps in generated code that has no frame record, below words that look like frame
 * records but whose return addresses cannot be any. It prints those addresses. */
#include "target.h"

#include <stdint.h>

int main(void)
{
    /* Clears the frame pointer and the link register, and calls ppoll(0, 0, 0, 0) for ever. */
    static const uint32_t instructions[] = {0xd280001d, 0xd280001e, 0xd2800000,
                                            0xd2800001, 0xd2800002, 0xd2800003,
                                            0xd2800928, 0xd4000001, 0x17fffff8};
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(code != MAP_FAILED);
    memcpy(code, instructions, sizeof instructions);
    __builtin___clear_cache(code, code + sizeof instructions);

    volatile uintptr_t records[8] = {0};
    records[0] = records[2] = (uintptr_t)&records[6];
    records[1] = (uintptr_t)&records[4];
    records[3] = (uintptr_t)code + 101;
    printf("ready %#jx %#jx\n", (uintmax_t)records[1], (uintmax_t)records[3]);
    fflush(stdout);
    ((void (*)(void))code)();
    return (int)records[0];
}
