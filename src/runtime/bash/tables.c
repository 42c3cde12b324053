/* Looks things up in bash's hash tables of variables and of functions. */
#include "runtime/bash/shell.h"

/* Words of a hash table, of an item in it, and of a variable. */
enum { TABLE_BUCKETS, TABLE_SIZE };
enum { ITEM_NEXT, ITEM_KEY, ITEM_VALUE, ITEM_HASH };
enum { VARIABLE_VALUE = 1, VARIABLE_GETTER = 3 };
/* A scope has two ints and three words before its table. A function has two ints and two words
 * before its file. */
enum { TWO_INTS = 8, SCOPE_TABLE = 3, FUNCTION_SOURCE = 2 };

/* Returns 0 if there is no such item. The hash is FNV-1, which bash 4.4 starts from 0. */
static uint64_t look_up(const struct shell *shell, uint64_t table, const char *name)
{
    enum { LONGEST_BUCKET = 1 << 16 };
    static const uint32_t prime = 16777619, seeds[] = {2166136261, 0};
    /* A char has its sign on x86 alone. */
    const enum arch_id arch = shell->inspection->process->arch->id;
    const uint32_t sign = arch == ARCH_X86_64 || arch == ARCH_I386 ? 0xffffff00 : 0;
    for (size_t s = 0; s < COUNT_OF(seeds); s++) {
        uint32_t hash = seeds[s];
        for (const uint8_t *at = (const uint8_t *)name; *at; at++)
            hash = hash * prime ^ (*at > INT8_MAX ? sign : 0) ^ *at;
        uint64_t item = bash_word(shell, bash_word(shell, table, TABLE_BUCKETS),
                                  hash & (bash_int_at(shell, table, TABLE_SIZE) - 1));
        for (int i = 0; item && i < LONGEST_BUCKET; i++, item = bash_word(shell, item, ITEM_NEXT)) {
            if (bash_int_at(shell, item, ITEM_HASH) == hash &&
                bash_text_is(shell, bash_word(shell, item, ITEM_KEY), name))
                return bash_word(shell, item, ITEM_VALUE);
            inspection_beat(shell->inspection);
        }
    }
    return 0;
}

/* A variable without a getter is the script's own, which has only taken the name. The head lies
 * among a few words that vary with the version, and is the element with index -1. */
static uint64_t find_ring(const struct shell *shell, uint64_t variable)
{
    enum { FIRST_OFFSET = 16, CANDIDATES = 3 };
    if (!variable || !bash_word(shell, variable, VARIABLE_GETTER))
        return 0;
    const uint64_t array = bash_word(shell, variable, VARIABLE_VALUE);
    for (unsigned i = 0; i < CANDIDATES && !shell->heap->failed; i++) {
        const uint64_t head = bash_word(shell, array + FIRST_OFFSET, i);
        if (heap_integer(shell->heap, head, INDEX_SIZE) == UINT64_MAX)
            return head;
        shell->heap->failed = i + 1 == CANDIDATES;
    }
    return 0;
}

bool bash_find_arrays(struct shell *shell)
{
    static const char *const names[ARRAY_COUNT] = {"FUNCNAME", "BASH_SOURCE", "BASH_LINENO"};
    const uint64_t table =
        bash_word(shell, bash_pointer(shell, "global_variables") + TWO_INTS, SCOPE_TABLE);
    for (size_t i = 0; i < ARRAY_COUNT; i++)
        if (!(shell->rings[i] = find_ring(shell, look_up(shell, table, names[i]))))
            return false;
    return true;
}

static bool is_input(const struct shell *shell, const char *path)
{
    struct inputs inputs = bash_inputs(shell);
    for (size_t i = 0; i < shell->thread->stack.count; i++) {
        if (bash_text_is(shell, bash_word(shell, inputs.current, INPUT_NAME), path))
            return true;
        if (!inputs.saved)
            break;
        bash_leave_input(shell, &inputs);
    }
    return false;
}

bool bash_has_code(const struct shell *shell, struct place names)
{
    const uint64_t function =
        look_up(shell, bash_pointer(shell, "shell_function_defs"), names.function);
    if (function &&
        bash_text_is(shell, bash_word(shell, function + TWO_INTS, FUNCTION_SOURCE), names.source))
        return true;
    return (text_equal(names.function, "main") || text_equal(names.function, "source")) &&
           is_input(shell, names.source);
}
