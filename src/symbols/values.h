/* Prints a value of a DWARF type as gdb does in a backtrace. The text may hold names from the
 * file, so it must still be escaped. */
#ifndef USTACK_SYMBOLS_VALUES_H
#define USTACK_SYMBOLS_VALUES_H

#include "model/snapshot.h"
#include "symbols/scopes.h"

/* Values are read from the thread's stack copy, the process's saved memory, the constant parts
 * of its files, and last from the supply. What the supply gives is the memory as it is now, and
 * is added to the process's saved memory, so that a snapshot keeps it. */
struct value_source {
    struct objects *objects;
    struct process *process;
    const struct thread *thread;
    struct page_supply *supply;
};

enum { LONGEST_STRING = 200, LARGEST_SCALAR = 16 };

/* Returns the bytes from `address` on, or none. They are valid until the next call. */
struct span value_source_at(struct value_source *source, uint64_t address);
/* Returns the size of a value that would be printed, or 0 for one that is shown as "...". */
size_t value_scalar_size(const struct arch *arch, Dwarf_Die *type);
/* `bytes` must have the size that value_scalar_size() gave, and that must not be 0. */
void value_format(struct value_source *source, Dwarf_Die *type, struct span bytes,
                  struct buffer *out);

#endif
