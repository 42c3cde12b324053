/* Reads the list of symbol files that a JIT compiler keeps for gdb.
 *
 * The list is untrusted and is read without a lock. Entries that make no sense are left out, and
 * code that cannot be read whole gives no image. */
#ifndef USTACK_RUNTIME_GDB_JIT_H
#define USTACK_RUNTIME_GDB_JIT_H

#include "model/snapshot.h"
#include "object/object.h"

/* One executable section of a symbol file. */
struct jit_code {
    struct range code, symbol_file;
};

/* Lists all that the process has registered. The caller frees the result. */
struct jit_code *gdb_jit_list(struct objects *objects, const struct process *process,
                              struct page_supply *supply, size_t *count);
/* Appends an ELF file for that code to the empty `image`. */
bool gdb_jit_read(struct page_supply *supply, const struct jit_code *code, struct buffer *image);

#endif
