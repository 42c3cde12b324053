/* Prints a value of a DWARF type as gdb does in a backtrace. */
#ifndef USTACK_SYMBOLS_VALUES_H
#define USTACK_SYMBOLS_VALUES_H

#include "model/snapshot.h"
#include "symbols/scopes.h"

/* Values are read from a thread's saved memory, or else from the constant parts of its files. */
struct value_source {
    struct symbolizer *symbolizer;
    const struct process *process;
    const struct thread *thread;
    /* Addresses that were asked for and had not been saved. */
    uint64_t *wanted;
    size_t wanted_count;
};

enum { LONGEST_STRING = 200, LARGEST_SCALAR = 16 };

/* The bytes from `address` on; empty if there are none. */
struct span value_source_at(struct value_source *source, uint64_t address);
/* The size of a value that would be printed; 0 for an aggregate, which is shown as "...". */
size_t value_scalar_size(const struct arch *arch, Dwarf_Die *type);
void value_format(struct value_source *source, Dwarf_Die *type, struct span bytes,
                  struct buffer *out);

#endif
