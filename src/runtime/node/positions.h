/* Reads the tables that lead from bytecode and from machine code to positions in a script. */
#ifndef USTACK_RUNTIME_NODE_POSITIONS_H
#define USTACK_RUNTIME_NODE_POSITIONS_H

#include "runtime/node/code.h"

/* Returns the table's last entry that is not beyond `offset`, or 0, and tells whether the table
 * ends with it. The next two functions take an entry apart. */
uint64_t position_look_up(const struct v8 *v8, uint64_t table, int64_t offset, bool *is_last);

/* Returns the index of the character, or NO_POSITION. */
static inline int32_t position_index(uint64_t entry)
{
    return (int32_t)(entry >> 1 & 0x3fffffff) - 1;
}

/* Returns the number of the inlining plus 1, or 0 in the outermost function. */
static inline uint64_t position_inlining(uint64_t entry)
{
    return entry >> 31 & 0xffff;
}

/* These two return the index of a character, or NO_POSITION. */
int32_t position_in_bytecode(const struct v8 *v8, uint64_t bytecode, int64_t offset);
int32_t position_in_baseline(const struct v8 *v8, const struct code *code, uint64_t address);

#endif
