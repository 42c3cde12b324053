/* The dynamic symbols and the PLT, found through the program headers alone, so that they serve a
 * stripped file and one rebuilt from memory. The object keeps the tables, and names point into its
 * file. A damaged table counts as an empty one. */
#ifndef USTACK_OBJECT_DYNAMIC_H
#define USTACK_OBJECT_DYNAMIC_H

#include "object/object.h"

struct elf_symbols {
    struct span entries, names;
    uint8_t word_size;
    bool has_thumb;
};

static inline size_t elf_symbols_count(const struct elf_symbols *symbols)
{
    return symbols->word_size == 8 ? symbols->entries.size / sizeof(Elf64_Sym)
                                   : symbols->entries.size / sizeof(Elf32_Sym);
}

/* Just a symbol's value and size, for scanning a table. */
static inline uint64_t elf_symbol_extent(const struct elf_symbols *symbols, size_t index,
                                         uint64_t *size)
{
    const uint8_t *entries = symbols->entries.data;
    if (symbols->word_size == 8) {
        *size = load_integer(entries + index * sizeof(Elf64_Sym) + offsetof(Elf64_Sym, st_size), 8);
        return load_integer(entries + index * sizeof(Elf64_Sym) + offsetof(Elf64_Sym, st_value), 8);
    }
    const uint64_t both =
        load_integer(entries + index * sizeof(Elf32_Sym) + offsetof(Elf32_Sym, st_value), 8);
    *size = both >> 32;
    return (uint32_t)both;
}

struct elf_symbol {
    const char *name; /* NULL if it has none */
    uint64_t value, size;
    uint8_t type, binding;
    uint16_t section;
};

/* False past the end. */
bool elf_symbol_at(const struct elf_symbols *symbols, uint64_t index, struct elf_symbol *symbol);

const struct elf_symbols *dynamic_symbols(struct object *object);
/* The name of the function whose address the loader puts into this GOT slot, or NULL. */
const char *dynamic_slot_name(struct object *object, uint64_t slot);
/* The slot that the PLT stub at `address` jumps through, or 0 if there is no stub. */
uint64_t dynamic_stub_slot(struct object *object, uint64_t address);
/* Each exported definition of `name` in turn, from the file's own hash table; `*cursor` starts at
 * 0. */
bool dynamic_next_definition(const struct object *object, const char *name, size_t *cursor,
                             struct elf_symbol *symbol);
/* The first of those. */
bool dynamic_find_export(const struct object *object, const char *name, struct elf_symbol *symbol);

#endif
