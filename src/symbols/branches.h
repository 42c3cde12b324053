/* Tells from a file's code which function a call or a jump goes to. Addresses are the file's
 * own, and an import's name points into the object. */
#ifndef USTACK_SYMBOLS_BRANCHES_H
#define USTACK_SYMBOLS_BRANCHES_H

#include "arch/instruction.h"
#include "object/symbol_table.h"

/* Both are empty if the target is not known. */
struct branch_target {
    uint64_t address;   /* of a function in the same file */
    const char *import; /* a name that the loader binds */
};

/* `address` is the instruction's first byte if `exact` is set, and otherwise its last. `likely` is
 * 0 or the start of a function, which then need not be looked up. */
struct branch_target branch_target_at(struct object *object, uint64_t address, bool exact,
                                      enum instruction_kind kind, uint64_t likely);
/* Finds the section of PLT stubs that holds `address`. */
bool plt_section_at(const struct object *object, uint64_t address, struct elf_section *section);

#endif
