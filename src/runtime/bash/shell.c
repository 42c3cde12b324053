#include "runtime/bash/shell.h"

uint32_t bash_int_at(const struct shell *shell, uint64_t structure, unsigned index)
{
    return (uint32_t)heap_integer(shell->heap, structure + (uint64_t)index * shell->heap->word_size,
                                  4);
}

uint32_t bash_int(const struct shell *shell, const char *name)
{
    return bash_int_at(shell, inspection_export(shell->inspection, name), 0);
}

uint64_t bash_pointer(const struct shell *shell, const char *name)
{
    return heap_word(shell->heap, inspection_export(shell->inspection, name));
}

uint64_t bash_word(const struct shell *shell, uint64_t structure, unsigned index)
{
    return heap_word(shell->heap, structure + (uint64_t)index * shell->heap->word_size);
}

char *bash_text(const struct shell *shell, uint64_t address, size_t most)
{
    char text[HEAP_LONGEST_NAME];
    size_t length = 0;
    while (address && length < min_size(most, sizeof text) &&
           (text[length] = (char)heap_integer(shell->heap, address + length, 1)))
        length++;
    heap_spend(shell->heap, length);
    return text_copy_part(text, length);
}

bool bash_text_is(const struct shell *shell, uint64_t address, const char *expected)
{
    AUTO_FREE char *text = bash_text(shell, address, strlen(expected) + 1);
    return text_equal(text, expected);
}

struct inputs bash_inputs(const struct shell *shell)
{
    return (struct inputs){inspection_export(shell->inspection, "bash_input"),
                           bash_pointer(shell, "stream_list")};
}

uint32_t bash_leave_input(const struct shell *shell, struct inputs *inputs)
{
    enum { SAVED_NEXT = 0, SAVED_INPUT = 1, SAVED_LINE = 6 };
    const uint64_t saved = inputs->saved;
    *inputs = (struct inputs){saved + (uint64_t)SAVED_INPUT * shell->heap->word_size,
                              bash_word(shell, saved, SAVED_NEXT)};
    return bash_int_at(shell, saved, SAVED_LINE);
}
