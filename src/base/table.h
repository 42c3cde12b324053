/* A hash table from 64-bit keys to array indexes. Keys may repeat. */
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
/* One index stored under `key`, or NOT_FOUND. */
size_t table_find(const struct table *table, uint64_t key);
/* Each index stored under `key` in turn, then NOT_FOUND. `*cursor` starts at 0. */
size_t table_next(const struct table *table, uint64_t key, size_t *cursor);

static inline uint64_t hash_integer(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    return hash ^ hash >> 32;
}

uint64_t hash_bytes(uint64_t hash, struct span bytes);
uint64_t hash_text(uint64_t hash, const char *text);
/* CRC-32 as in zlib and .gnu_debuglink. */
uint32_t checksum(struct span bytes);

#endif
