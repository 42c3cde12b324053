/* Names for generated code, from the perf-PID.map that a runtime writes. */
#ifndef USTACK_SYMBOLS_PERF_MAP_H
#define USTACK_SYMBOLS_PERF_MAP_H

#include "model/snapshot.h"

/* `symbols` are sorted by address. Each gets the name of the last line that covers it. */
void perf_map_resolve(struct span map, struct jit_symbol *symbols, size_t count);

#endif
