#include "base/table.h"

#include <libdeflate.h>

struct table_slot {
    uint64_t key;
    size_t index_plus_one;
};

void table_deinit(struct table *table)
{
    free(table->slots);
    *table = (struct table){0};
}

static struct table_slot *slot_at(const struct table *table, uint64_t key, size_t probe)
{
    return &table->slots[(hash_integer(0, key) + probe) & (table->capacity - 1)];
}

static void insert(struct table *table, struct table_slot slot)
{
    size_t probe = 0;
    while (slot_at(table, slot.key, probe)->index_plus_one)
        probe++;
    *slot_at(table, slot.key, probe) = slot;
    table->count++;
}

void table_add(struct table *table, uint64_t key, size_t index)
{
    if (table->count * 2 >= table->capacity) {
        struct table old = *table;
        *table = (struct table){.capacity = old.capacity ? old.capacity * 2 : 16};
        table->slots = ALLOCATE(struct table_slot, table->capacity);
        for (size_t i = 0; i < old.capacity; i++)
            if (old.slots[i].index_plus_one)
                insert(table, old.slots[i]);
        table_deinit(&old);
    }
    insert(table, (struct table_slot){key, index + 1});
}

size_t table_next(const struct table *table, uint64_t key, size_t *cursor)
{
    while (table->capacity) {
        const struct table_slot *slot = slot_at(table, key, (*cursor)++);
        if (!slot->index_plus_one)
            break;
        if (slot->key == key)
            return slot->index_plus_one - 1;
    }
    return NOT_FOUND;
}

size_t table_find(const struct table *table, uint64_t key)
{
    size_t cursor = 0;
    return table_next(table, key, &cursor);
}

bool table_add_new(struct table *table, uint64_t key)
{
    const bool is_new = table_find(table, key) == NOT_FOUND;
    if (is_new)
        table_add(table, key, 0);
    return is_new;
}

uint64_t hash_bytes(uint64_t hash, struct span bytes)
{
    for (size_t i = 0; i < bytes.size; i += 8)
        hash = hash_integer(hash, load_integer(bytes.data + i, min_size(8, bytes.size - i)));
    return hash_integer(hash, bytes.size);
}

uint64_t hash_text(uint64_t hash, const char *text)
{
    return hash_bytes(hash, (struct span){(const uint8_t *)text, text ? strlen(text) : 0});
}

uint32_t checksum(struct span bytes)
{
    return libdeflate_crc32(0, bytes.data, bytes.size);
}
