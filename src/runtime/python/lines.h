/* Decodes the three forms of a code object's line table.
 *
 * A table is untrusted: a damaged one gives a wrong line or none, and is never read past its end.
 */
#ifndef USTACK_RUNTIME_PYTHON_LINES_H
#define USTACK_RUNTIME_PYTHON_LINES_H

#include "base/bytes.h"

/* Returns the line of the instruction `offset` bytes into the code, or 0 if it has none. */
uint32_t python_line_at(unsigned minor, struct span table, uint32_t first_line, uint64_t offset);

#endif
