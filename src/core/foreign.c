#include "core/foreign.h"

#include <elf.h>

struct named_number {
    uint16_t number;
    const char *name;
};

static const char *name_of(const struct named_number *names, uint64_t number)
{
    while (names->name && names->number != number)
        names++;
    return names->name;
}

static bool refuse_system(const char *system, struct error *error)
{
    return !error_set(error, "it is a core from %s, and ustack reads only those of Linux", system);
}

static bool refuse_kernel_dump(struct error *error)
{
    return !error_set(error, "it is a dump of a whole kernel, not of a process; try crash or drgn");
}

static bool starts_with(struct span bytes, const char *magic)
{
    return bytes.size >= strlen(magic) && memcmp(bytes.data, magic, strlen(magic)) == 0;
}

bool core_format_is_foreign(struct span bytes, struct error *error)
{
    enum { MACH_TYPE_AT = 12, MACH_CORE = 4 };
    if ((starts_with(bytes, "\xcf\xfa\xed\xfe") || starts_with(bytes, "\xce\xfa\xed\xfe")) &&
        span_integer(bytes, MACH_TYPE_AT, 4) == MACH_CORE)
        return refuse_system("macOS", error);
    if (starts_with(bytes, "MDMP\x93\xa7"))
        return !error_set(error,
                          "it is a minidump, as Windows and Breakpad write, not an ELF core");
    return (starts_with(bytes, "KDUMP   ") || starts_with(bytes, "makedumpfile")) &&
           refuse_kernel_dump(error);
}

static bool refuse_cpu(uint16_t machine, bool wide, bool big_endian, struct error *error)
{
    enum { MACHINE_LOONGARCH = 258 };
    static const struct named_number cpus[] = {
        {EM_X86_64, "x86-64"},   {EM_386, "i386"},
        {EM_AARCH64, "AArch64"}, {EM_ARM, "ARM"},
        {EM_RISCV, "RISC-V"},    {EM_PPC, "PowerPC"},
        {EM_PPC64, "PowerPC"},   {EM_S390, "IBM Z"},
        {EM_MIPS, "MIPS"},       {EM_SPARC, "SPARC"},
        {EM_SPARCV9, "SPARC"},   {EM_SPARC32PLUS, "SPARC"},
        {EM_IA_64, "Itanium"},   {EM_PARISC, "PA-RISC"},
        {EM_ALPHA, "Alpha"},     {EM_68K, "m68k"},
        {EM_SH, "SuperH"},       {MACHINE_LOONGARCH, "LoongArch"},
        {EM_XTENSA, "Xtensa"},   {0, NULL},
    };
    const char *name = machine == EM_X86_64 && !wide ? "x32" : name_of(cpus, machine);
    AUTO_FREE char *cpu = name ? text_copy(name) : text_format("ELF machine %u", machine);
    return !error_set(error,
                      "it is a core for %s (%d-bit%s), a CPU or ABI that ustack does not support",
                      cpu, wide ? 64 : 32, big_endian ? ", big-endian" : "");
}

bool core_header_is_foreign(struct span bytes, struct error *error)
{
    static const struct named_number systems[] = {
        {ELFOSABI_HPUX, "HP-UX"},      {ELFOSABI_NETBSD, "NetBSD"},   {ELFOSABI_SOLARIS, "Solaris"},
        {ELFOSABI_FREEBSD, "FreeBSD"}, {ELFOSABI_OPENBSD, "OpenBSD"}, {0, NULL},
    };
    const char *system = name_of(systems, bytes.data[EI_OSABI]);
    if (system)
        return refuse_system(system, error);
    const bool wide = bytes.data[EI_CLASS] == ELFCLASS64;
    const bool big_endian = bytes.data[EI_DATA] == ELFDATA2MSB;
    const uint16_t machine = (uint16_t)span_integer(bytes, offsetof(Elf32_Ehdr, e_machine), 2);
    return (big_endian || !arch_by_elf(machine, wide ? 8 : 4)) &&
           refuse_cpu(big_endian ? __builtin_bswap16(machine) : machine, wide, big_endian, error);
}

bool core_note_is_foreign(const struct elf_note *note, struct error *error)
{
    static const char *const systems[] = {"FreeBSD", "NetBSD", "OpenBSD", "DragonFly", "QNX"};
    for (size_t i = 0; i < COUNT_OF(systems); i++)
        if (text_starts_with(note->owner, systems[i]))
            return refuse_system(systems[i], error);
    /* Solaris and illumos have Linux's name for the owner, but notes that Linux never writes. */
    if (strcmp(note->owner, "CORE") == 0 && (note->type == NT_PSTATUS || note->type == NT_PSINFO))
        return refuse_system("Solaris or illumos", error);
    return text_among(note->owner, (const char *const[]){"VMCOREINFO", "QEMU", NULL}) &&
           refuse_kernel_dump(error);
}
