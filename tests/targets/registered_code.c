/* usage: registered_code plain|loop|garbage. Blocks below generated code that it describes through
 * gdb's JIT interface, in the form that LuaJIT uses. The code is for x86-64. */
#include "chain.h"

#include <elf.h>
#include <stddef.h>

struct entry {
    struct entry *next, *previous;
    const void *symbol_file;
    uint64_t size;
};

static volatile struct {
    uint32_t version, action;
    struct entry *relevant, *first;
} __jit_debug_descriptor __attribute__((used)); /* NOLINT */

/* sub $0x28, %rsp; call *%rdi; add $0x28, %rsp; ret */
static const uint8_t code[] = {0x48, 0x83, 0xec, 0x28, 0xff, 0xd7, 0x48, 0x83, 0xc4, 0x28, 0xc3};

#define NAMES "\0.text\0.eh_frame\0.symtab\0.strtab\0TRACE_1"
enum { TEXT = 1, EH_FRAME = 7, SYMTAB = 17, STRTAB = 25, TRACE = 33 };
#define PART(member) offsetof(struct object, member), sizeof object.member

static struct object {
    Elf64_Ehdr header;
    Elf64_Shdr sections[5];
    Elf64_Sym symbols[2];
    uint8_t common[24], frame[24];
    char names[sizeof NAMES];
} object = {
    {{0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
     ET_REL,
     EM_X86_64,
     EV_CURRENT,
     0,
     0,
     sizeof(Elf64_Ehdr),
     0,
     sizeof(Elf64_Ehdr),
     0,
     0,
     sizeof(Elf64_Shdr),
     5,
     4},
    {{0},
     {TEXT, SHT_NOBITS, SHF_ALLOC | SHF_EXECINSTR, 0, 0, sizeof code, 0, 0, 16, 0},
     {EH_FRAME, SHT_PROGBITS, SHF_ALLOC, 0, offsetof(struct object, common), 48, 0, 0, 8, 0},
     {SYMTAB, SHT_SYMTAB, 0, 0, PART(symbols), 4, 1, 8, sizeof(Elf64_Sym)},
     {STRTAB, SHT_STRTAB, 0, 0, PART(names), 0, 0, 1, 0}},
    {{0}, {TRACE, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, 1, 0, sizeof code}},
    /* Addresses count from the start of the code, and the frame has 48 bytes. */
    {20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x23, 0x0c, 7, 8, 0x90, 1},
    {20, 0, 0, 0, 28, 0, 0, 0, 0, 0, 0, 0, sizeof code, 0, 0, 0, 0, 0x44, 0x0e, 48},
    NAMES,
};

int main(int count, char **words)
{
    CHECK(count == 2);
    void *page = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED);
    memcpy(page, code, sizeof code);
    object.sections[1].sh_addr = (uintptr_t)page;
    static struct entry entry = {NULL, NULL, &object, sizeof object};
    if (strcmp(words[1], "loop") == 0)
        entry.next = &entry;
    if (strcmp(words[1], "garbage") == 0)
        entry = (struct entry){page, NULL, &object, UINT64_MAX};
    __jit_debug_descriptor.version = 1;
    __jit_debug_descriptor.first = &entry;
    CALL(((void (*)(void (*)(void)))page)(outer));
}
