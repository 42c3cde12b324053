/* Generated x86 code in mid-stack. It keeps a frame pointer, unless FRAMELESS. Prints its perf map
 * line. */
#include "chain.h"

static const unsigned char stub[] = {
#ifdef FRAMELESS
    0x48, 0x83, 0xec, 0x18, /* sub $24,%rsp */
    0xff, 0xd7,             /* call *%rdi */
    0x48, 0x83, 0xc4, 0x18, /* add $24,%rsp */
#else
    0x55,                   /* push %rbp */
    0x48, 0x89, 0xe5,       /* mov %rsp,%rbp */
    0x48, 0x83, 0xec, 0x20, /* sub $32,%rsp */
    0xff, 0xd7,             /* call *%rdi */
    0xc9,                   /* leave */
#endif
#ifdef LEAVES_BY_JUMP
    0x59,       /* pop %rcx */
    0xff, 0xe1, /* jmp *%rcx */
#endif
    0xc3, /* ret */
};

static FRAME void enter_jit(void (*code)(void (*)(void)))
{
    CALL(code(outer));
}

int main(void)
{
    char *code = mmap(NULL, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(code != MAP_FAILED);
    memcpy(code, stub, sizeof stub);
    CHECK(mprotect(code, 4096, PROT_READ | PROT_EXEC) == 0);
    dprintf(1, "%lx %zx jitted_stub\n", (unsigned long)code, sizeof stub);
    /* Through a pointer, so that main's call could as well have entered the stub. */
    void (*volatile enter)(void (*)(void (*)(void))) = enter_jit;
    CALL(enter((void (*)(void (*)(void)))code));
}
