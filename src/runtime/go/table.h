/* Go's own table of functions, frame sizes and lines (pclntab), which stripping leaves in place.
 * This reads the layouts of Go 1.18 and later. Addresses are the file's own.
 *
 * The table is untrusted, and borrows the file's bytes. A lookup that would leave them finds
 * nothing. */
#ifndef USTACK_RUNTIME_GO_TABLE_H
#define USTACK_RUNTIME_GO_TABLE_H

#include "base/bytes.h"

struct go_table {
    struct span names, units, files, values, functions;
    uint64_t function_count;
    uint8_t instruction_unit;
    bool since_1_20;
    /* The table does not hold the next two, so go_table_init() leaves them to its caller. */
    uint64_t text;             /* the address that functions' offsets count from */
    struct span function_data; /* empty if unknown */
};

enum go_function_flags { GO_TOP_FRAME = 1, GO_WRITES_SP = 2 };

/* What the compiler may record about a function. */
enum go_data { GO_DATA_INLINE_TREE = 3, GO_DATA_DEFERS, GO_DATA_WRAPPED = 7 };

struct go_function {
    const char *name;
    uint64_t start, end;
    int32_t frame_size; /* how far sp has moved since the entry, at the address looked up */
    uint8_t flags;
    struct span record;
};

/* Its texts lie in the table. */
struct go_place {
    const char *function;
    const char *source; /* NULL if unknown */
    uint32_t line;
    bool is_special; /* a wrapper that the compiler made, or a function that the runtime knows */
};

bool go_table_init(struct go_table *table, struct span bytes, uint8_t word_size);
/* The offset from `text` at which the last function ends. */
uint64_t go_table_end(const struct go_table *table);
bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function);
/* Returns bytes that start with that data, or none if the function lacks it. */
struct span go_table_data(const struct go_table *table, const struct go_function *function,
                          enum go_data which);
/* Lists the functions at an address, innermost first, and returns how many: from 1 to `most`. */
size_t go_table_places(const struct go_table *table, const struct go_function *function,
                       uint64_t address, struct go_place *places, size_t most);

#endif
