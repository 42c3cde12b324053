/* The portable stepper, which reads DWARF's call frame information through libdw and works for
 * every CPU. A row holds the rules for one address: how to compute the canonical frame address
 * (CFA), and where each of the caller's registers is. Addresses are the file's own. */
#ifndef USTACK_UNWIND_CFI_H
#define USTACK_UNWIND_CFI_H

#include "unwind/step.h"

struct cfi_tables {
    struct object *object;
    Dwarf_CFI *eh_frame;
    /* The sorted table in .eh_frame_hdr, which pairs each function with its entry. It is set only
     * if the header has the usual form. */
    uint64_t header_address;
    struct span sorted;
};

enum rule_kind { RULE_UNDEFINED, RULE_SAME, RULE_AT_OFFSET, RULE_EXPRESSION };

struct cfi_rule {
    enum rule_kind kind;
    int32_t offset; /* from the CFA */
};

struct cfi_row {
    Dwarf_Frame *frame;
    bool is_signal;
    bool is_simple;       /* from .eh_frame, with nothing but a register and offsets */
    uint8_t cfa_register; /* NO_REGISTER for an expression */
    int64_t cfa_offset;
    uint8_t return_column;
    uint32_t changed; /* the registers with a rule of their own */
    struct cfi_rule rules[REGISTER_COUNT];
};

enum { EH_HEADER_SIZE = 12 };

/* Never fails: a file without .eh_frame gets empty tables. They borrow from the object, and are
 * never freed. */
void cfi_tables_init(struct cfi_tables *tables, struct object *object);
/* Finds the row for `address` in .eh_frame, or in .debug_frame if `in_debug_frame` is set.
 * Returns NULL if that section has none. The caller frees both the row and its `frame`. */
struct cfi_row *cfi_find_row(const struct cfi_tables *tables, const struct arch *arch,
                             uint64_t address, bool in_debug_frame);
/* Gives the start of the last entry of `sorted` at or below `address`, which need not reach that
 * far. */
bool cfi_function_start(const struct cfi_tables *tables, uint64_t address, uint64_t *start);
/* Returns the start of the first entry above `address`, or 0. */
uint64_t cfi_next_function(const struct cfi_tables *tables, uint64_t address);
/* Rewrites the row of an interrupted function for the registers that its epilogue has popped. */
void cfi_forget_popped(const struct cfi_tables *tables, const struct arch *arch, uint64_t address,
                       struct cfi_row *row);
/* Whether the rules at `address` are those of a function's first instruction. */
bool cfi_is_entry(const struct cfi_tables *tables, const struct arch *arch, uint64_t address);
/* A register that cannot be recovered is forgotten. Only the CFA and the return address fail the
 * step. */
enum step_status cfi_step(struct walk *walk, const struct cursor *from, const struct cfi_row *row,
                          uint64_t bias, struct cursor *to);

#endif
