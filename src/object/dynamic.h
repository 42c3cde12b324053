/* The dynamic symbols and the PLT, found through the program headers alone. */
#ifndef USTACK_OBJECT_DYNAMIC_H
#define USTACK_OBJECT_DYNAMIC_H

#include "object/object.h"

struct elf_symbols {
    struct span entries, names;
    uint8_t word_size;
};

struct elf_symbol {
    const char *name; /* NULL if it has none */
    uint64_t value, size;
    uint8_t type, binding;
    uint16_t section;
};

/* False past the end. */
bool elf_symbol_at(const struct elf_symbols *symbols, uint64_t index, struct elf_symbol *symbol);

const struct elf_symbols *dynamic_symbols(struct object *object);
/* The function that the loader puts into this slot of the GOT, or NULL. */
const char *dynamic_slot_name(struct object *object, uint64_t slot);
/* The slot that the PLT stub at `address` jumps through, or 0 if there is no stub. */
uint64_t dynamic_stub_slot(struct object *object, uint64_t address);
/* Each exported definition of `name` in turn; `*cursor` starts at 0. */
bool dynamic_next_definition(struct object *object, const char *name, size_t *cursor,
                             struct elf_symbol *symbol);

#endif
