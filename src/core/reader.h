/* Reads an ELF core, whoever wrote it. */
#ifndef USTACK_CORE_READER_H
#define USTACK_CORE_READER_H

#include "base/error.h"
#include "model/snapshot.h"

struct core;

/* Adds a host and one process, whose threads have registers, the first part of their stacks and
 * `live.needs_unwinding`. `bytes` must outlive the result. Returns NULL if nothing could be read.
 * For a core that is only damaged, sets `error` and `snapshot->cut_short` and returns the rest. */
struct core *core_read(struct span bytes, struct snapshot *snapshot, struct error *error);
/* Adds up to `size` bytes from `address` on, and up to a page below it, to the thread's memory,
 * within the limits on stack bytes and segments. Returns whether that added anything. */
bool core_extend(const struct core *core, struct thread *thread, uint64_t address, size_t size);
void core_close(struct core *core);

#endif
