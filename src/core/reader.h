/* Reads an ELF core, whoever wrote it. Its bytes are untrusted, and no file that it names is
 * opened. */
#ifndef USTACK_CORE_READER_H
#define USTACK_CORE_READER_H

#include "base/error.h"
#include "model/snapshot.h"

struct core;

/* Adds a host and one process, whose source is the core and whose threads have registers and the
 * top of their stacks. `bytes` must outlive the result. Returns NULL if nothing could be read.
 * For a core that is only damaged, sets `error` and `snapshot->cut_short` and returns the rest. */
struct core *core_read(struct span bytes, struct snapshot *snapshot, struct error *error);
/* The process's source is the core, so nothing may read the process's memory after this. */
void core_close(struct core *core);
/* The address of the program's first instruction, or 0. */
uint64_t core_entry_point(const struct core *core);

#endif
