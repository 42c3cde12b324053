/* Go's own table of functions and lines (.gopclntab), which stripping leaves in place. */
#ifndef USTACK_RUNTIME_GO_TABLE_H
#define USTACK_RUNTIME_GO_TABLE_H

#include "base/bytes.h"

struct go_function {
    const char *name;
    uint64_t start, end;
    const char *source; /* NULL if unknown */
    uint32_t line;
};

/* Reads the layouts of Go 1.18 and later. `text` is the address of the first function, for when
 * the table leaves that to the loader. */
bool go_table_find(struct span table, uint64_t text, uint64_t address,
                   struct go_function *function);

#endif
