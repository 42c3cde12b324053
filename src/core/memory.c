#include "core/memory.h"

static int compare_to_load(const void *key, const void *item)
{
    const uint64_t address = *(const uint64_t *)key;
    const struct range *range = &((const struct core_load *)item)->range;
    return address < range->start ? -1 : address >= range->end;
}

const struct core_load *core_load_at(const struct core_memory *memory, uint64_t address)
{
    return memory->load_count ? bsearch(&address, memory->loads, memory->load_count,
                                        sizeof *memory->loads, compare_to_load)
                              : NULL;
}

struct span core_bytes_at(const struct core_memory *memory, uint64_t address)
{
    const struct core_load *load = core_load_at(memory, address);
    return load ? span_from(load->bytes, address - load->range.start) : (struct span){0};
}
