#include "model/memory.h"

#include "base/budget.h"

void memory_deinit(struct memory *memory)
{
    budget_note_saved(-(int64_t)memory_size(memory));
    for (size_t i = 0; i < memory->count; i++)
        free(memory->segments[i].data);
    free(memory->segments);
    *memory = (struct memory){0};
}

static uint64_t segment_end(const struct segment *segment)
{
    return segment->address + segment->size;
}

static size_t first_ending_at_or_after(const struct memory *memory, uint64_t address)
{
    return COUNT_LEADING(i, memory->count, segment_end(&memory->segments[i]) < address);
}

void memory_add(struct memory *memory, uint64_t address, struct span bytes)
{
    if (bytes.size == 0 || address + bytes.size < address)
        return;
    const size_t first = first_ending_at_or_after(memory, address);
    size_t past = first;
    uint64_t start = address, end = address + bytes.size;
    for (; past < memory->count && memory->segments[past].address <= address + bytes.size; past++) {
        start = min_u64(start, memory->segments[past].address);
        end = max_u64(end, segment_end(&memory->segments[past]));
    }
    const struct segment merged = {start, (size_t)(end - start),
                                   reallocate(NULL, (size_t)(end - start), 1)};
    memcpy(merged.data + (address - start), bytes.data, bytes.size);
    budget_note_saved((int64_t)merged.size);
    for (size_t i = first; i < past; i++) {
        const struct segment *old = &memory->segments[i];
        memcpy(merged.data + (old->address - start), old->data, old->size);
        budget_note_saved(-(int64_t)old->size);
        free(old->data);
    }
    const size_t after = memory->count - past;
    if (past == first)
        memory->segments = reallocate(memory->segments, memory->count + 1, sizeof merged);
    memmove(memory->segments + first + 1, memory->segments + past, after * sizeof merged);
    memory->segments[first] = merged;
    memory->count = first + 1 + after;
}

void memory_merge(struct memory *memory, const struct memory *more)
{
    for (size_t i = 0; i < more->count; i++)
        memory_add(memory, more->segments[i].address,
                   (struct span){more->segments[i].data, more->segments[i].size});
}

struct span memory_at(const struct memory *memory, uint64_t address)
{
    const size_t index = first_ending_at_or_after(memory, address);
    if (index == memory->count)
        return (struct span){0};
    const struct segment *segment = &memory->segments[index];
    return span_from((struct span){segment->data, segment->size}, address - segment->address);
}

bool memory_read_word(const struct memory *memory, uint64_t address, size_t size, uint64_t *value)
{
    const struct span bytes = memory_at(memory, address);
    if (bytes.size < size || size > sizeof *value)
        return false;
    *value = load_integer(bytes.data, size);
    return true;
}

size_t memory_size(const struct memory *memory)
{
    size_t size = 0;
    for (size_t i = 0; i < memory->count; i++)
        size += memory->segments[i].size;
    return size;
}
