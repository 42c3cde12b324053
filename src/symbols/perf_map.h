/* Names for generated code, from the perf-PID.map that a runtime writes. The target can write
 * anything there, so a line that does not parse is skipped, and a long name is cut. */
#ifndef USTACK_SYMBOLS_PERF_MAP_H
#define USTACK_SYMBOLS_PERF_MAP_H

#include "model/snapshot.h"

/* `symbols` must be sorted by address. Each gets its own copy of the name on the last line that
 * covers it, since code that is generated later may reuse an address. */
void perf_map_resolve(struct span map, struct jit_symbol *symbols, size_t count);

#endif
