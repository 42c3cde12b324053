/* Evaluates DWARF expressions, for unwind rules and for arguments. Nothing is allocated. An
 * expression is untrusted, so its steps and its stack are bounded, and the status says whether it
 * was bad or only lacked a register or memory. */
#ifndef USTACK_OBJECT_EXPRESSION_H
#define USTACK_OBJECT_EXPRESSION_H

#include <elfutils/libdw.h>

#include "arch/arch.h"

enum expression_status {
    EXPRESSION_OK,
    EXPRESSION_NEEDS_REGISTER,
    EXPRESSION_NEEDS_MEMORY,
    EXPRESSION_BAD
};

struct expression_context {
    const struct arch *arch;
    const struct registers *registers;
    uint64_t bias;
    bool has_cfa, has_frame_base;
    uint64_t cfa, frame_base;
    bool (*read)(struct expression_context *context, uint64_t address, size_t size,
                 uint64_t *value);
    /* Gives the value of an operation that the fields above cannot answer. May be NULL. */
    bool (*resolve)(struct expression_context *context, const Dwarf_Op *operation, uint64_t *value);
};

struct expression_result {
    uint64_t value;
    bool is_address; /* the result is the value's address in memory */
};

enum expression_status expression_evaluate(struct expression_context *context,
                                           const Dwarf_Op *operations, size_t count,
                                           struct expression_result *result);
/* The register that an operation names as a location, or -1. */
int64_t expression_register(const Dwarf_Op *operation);

#endif
