#include "core/memory.h"

const struct core_load *core_load_at(const struct core_memory *memory, uint64_t address)
{
    const size_t at = COUNT_LEADING(i, memory->load_count, memory->loads[i].range.end <= address);
    return at < memory->load_count && memory->loads[at].range.start <= address ? &memory->loads[at]
                                                                               : NULL;
}

struct span core_bytes_at(const struct core_memory *memory, uint64_t address)
{
    const struct core_load *load = core_load_at(memory, address);
    return load ? span_from(load->bytes, address - load->range.start) : (struct span){0};
}
