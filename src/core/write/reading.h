/* Reads the target's memory for a core, in the fastest way that leaves that memory as it was. Call
 * these in a step. Each returns how many bytes were readable, and sets errno if none were. */
#ifndef USTACK_CORE_WRITE_READING_H
#define USTACK_CORE_WRITE_READING_H

#include "core/write/job.h"

/* For a few bytes within one mapping, which must be no device's. */
size_t reading_get_bytes(const struct core_job *job, const struct map_entry *entry,
                         uint64_t address, uint8_t *out, size_t size);
/* Reads a chunk from its byte `done` on, to the same offset in `out`. */
size_t reading_get_chunk(const struct core_job *job, const struct copy_chunk *chunk, size_t done,
                         uint8_t *out);

#endif
