/* usage: objdump -d --insn-width=15 FILE | check_decoder x86-64|i386
 *
 * Holds the decoder's lengths, calls and returns against objdump's. */
#include <err.h>
#include <stdio.h>

#include "arch/arch.h"

static bool agrees(const struct arch *arch, uint64_t address, char *bytes, const char *text)
{
    uint8_t code[32] = {0};
    size_t size = 0;
    for (; size < 16 && hex_digit_value(*bytes) >= 0; bytes++)
        code[size++] = (uint8_t)strtoul(bytes, &bytes, 16);
    /* objdump joins fwait to the instruction after it. */
    if (code[0] == 0x9b || strstr(text, "(bad)"))
        return true;
    struct instruction found;
    arch->decode((struct span){code, sizeof code}, address, &found);
    if (found.kind == INSTRUCTION_TRAP)
        return text_starts_with(text, "ud") || text_starts_with(text, "hlt") ||
               text_starts_with(text, "int3");
    if (found.size != size)
        return false;
    if (text_starts_with(text, "ret"))
        return found.kind == INSTRUCTION_RETURN;
    if (!text_starts_with(text, "call"))
        return true;
    const char *operand = text + strcspn(text, " ");
    operand += strspn(operand, " ");
    if (*operand == '*')
        return found.kind == INSTRUCTION_CALL && found.indirect;
    /* A call of the next instruction only fetches the program counter. */
    const uint64_t target = strtoull(operand, NULL, 16);
    return target == address + size || (found.kind == INSTRUCTION_CALL && found.target == target);
}

int main(int count, char **words)
{
    const struct arch *arch = count == 2 ? arch_by_name(words[1]) : NULL;
    if (!arch)
        errx(2, "usage: check_decoder x86-64|i386");
    size_t checked = 0, wrong = 0;
    for (char line[1024], *rest; fgets(line, sizeof line, stdin);) {
        const uint64_t address = strtoull(line, &rest, 16);
        const char *text = text_starts_with(rest, ":\t") ? strchr(rest + 2, '\t') : NULL;
        if (!text)
            continue;
        checked++;
        if (!agrees(arch, address, rest + 2, text + 1) && wrong++ < 20)
            fputs(line, stdout);
    }
    printf("%zu of %zu instructions differ\n", wrong, checked);
    return wrong > 0 || checked < 1000;
}
