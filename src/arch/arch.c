#include "arch/arch.h"

enum { CPSR_THUMB = 1 << 5, CPSR_USER_MODE = 0x10 };

static const struct arch *const all[ARCH_COUNT] = {
    [ARCH_X86_64] = &arch_x86_64,
    [ARCH_I386] = &arch_i386,
    [ARCH_AARCH64] = &arch_aarch64,
    [ARCH_ARM] = &arch_arm,
};

const struct arch *arch_by_id(enum arch_id id)
{
    return id < ARCH_COUNT ? all[id] : NULL;
}

const struct arch *arch_by_name(const char *name)
{
    for (size_t id = 1; id < ARCH_COUNT; id++)
        if (strcmp(all[id]->name, name) == 0)
            return all[id];
    return NULL;
}

const struct arch *arch_by_elf(uint16_t machine, uint8_t word_size)
{
    for (size_t id = 1; id < ARCH_COUNT; id++)
        if (all[id]->elf_machine == machine && all[id]->word_size == word_size)
            return all[id];
    return NULL;
}

const struct arch *arch_host(void)
{
#if defined(__x86_64__)
    return &arch_x86_64;
#elif defined(__i386__)
    return &arch_i386;
#elif defined(__aarch64__)
    return &arch_aarch64;
#elif defined(__arm__)
    return &arch_arm;
#else
#error "ustack supports x86-64, i386, AArch64 and ARM"
#endif
}

void registers_from_block(struct registers *registers, const struct arch *arch,
                          const struct register_layout *layout, struct span block)
{
    const size_t word = arch->word_size;
    *registers = (struct registers){.pc = span_integer(block, layout->pc_word * word, word)};
    for (unsigned number = 0; number < arch->register_count; number++)
        register_set(registers, number, span_integer(block, layout->word_of[number] * word, word));
    if (arch->has_thumb && (span_integer(block, layout->status_word * word, word) & CPSR_THUMB))
        registers->pc |= 1;
}

void registers_to_regset(const struct registers *registers, const struct arch *arch,
                         uint8_t *regset)
{
    const size_t word = arch->word_size;
    const struct register_layout *layout = &arch->regset;
    memset(regset, 0, arch->regset_size);
    for (unsigned number = 0; number < arch->register_count; number++)
        if (register_known(registers, number))
            store_integer(regset + layout->word_of[number] * word, registers->value[number], word);
    store_integer(regset + layout->pc_word * word, arch_code_address(arch, registers->pc), word);
    if (arch->has_thumb)
        store_integer(regset + layout->status_word * word,
                      CPSR_USER_MODE | (registers->pc & 1 ? CPSR_THUMB : 0), word);
}

size_t register_layout_size(const struct arch *arch, const struct register_layout *layout)
{
    uint64_t last = max_u64(layout->pc_word, layout->status_word);
    for (unsigned number = 0; number < arch->register_count; number++)
        last = max_u64(last, layout->word_of[number]);
    return (size_t)(last + 1) * arch->word_size;
}
