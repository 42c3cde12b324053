/* Prints a value of a DWARF type as gdb does in a backtrace. */
#ifndef USTACK_SYMBOLS_VALUES_H
#define USTACK_SYMBOLS_VALUES_H

#include "model/snapshot.h"
#include "symbols/scopes.h"

/* Values are read from the thread's stack copy, the process's saved memory, the constant parts of
 * its files, and last from the supply. */
struct value_source {
    struct symbolizer *symbolizer;
    struct process *process;
    const struct thread *thread;
    struct page_supply *supply;
};

enum { LONGEST_STRING = 200, LARGEST_SCALAR = 16 };

/* Returns the bytes from `address` on, or none. They are valid until the next call. */
struct span value_source_at(struct value_source *source, uint64_t address);
/* The size of a value that would be printed; 0 for an aggregate, which is shown as "...". */
size_t value_scalar_size(const struct arch *arch, Dwarf_Die *type);
void value_format(struct value_source *source, Dwarf_Die *type, struct span bytes,
                  struct buffer *out);

#endif
