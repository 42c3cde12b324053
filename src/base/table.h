/* Hashing, and a hash table from 64-bit keys to indexes into an array that the caller keeps.
 *
 * A zeroed table is empty, nothing fails, and nothing can be removed. Keys may repeat: where a
 * key is only a hash of the real one, go through table_next() and compare. The hashes are not
 * secret, so a target can make them collide. */
#ifndef USTACK_BASE_TABLE_H
#define USTACK_BASE_TABLE_H

#include "base/bytes.h"

#define NOT_FOUND SIZE_MAX

struct table {
    struct table_slot *slots;
    size_t count, capacity;
};

void table_deinit(struct table *table);
void table_add(struct table *table, uint64_t key, size_t index);
/* Uses the table as a set: adds the key unless it is there, and tells whether it was added. */
bool table_add_new(struct table *table, uint64_t key);
/* Returns one index stored under `key`, or NOT_FOUND. */
size_t table_find(const struct table *table, uint64_t key);
/* Returns each index stored under `key` in turn, then NOT_FOUND. `*cursor` starts at 0. */
size_t table_next(const struct table *table, uint64_t key, size_t *cursor);

/* Each hash function mixes a value into `hash`, which is 0 or the hash of the values before. */
static inline uint64_t hash_integer(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    return hash ^ hash >> 32;
}

uint64_t hash_bytes(uint64_t hash, struct span bytes);
/* NULL has the hash of "". */
uint64_t hash_text(uint64_t hash, const char *text);
/* Returns the CRC-32 that zlib and .gnu_debuglink use. */
uint32_t checksum(struct span bytes);

#endif
