#include "target/loaded_headers.h"

#include <elf.h>

enum { LARGEST_TABLE = 64 << 10, MOST_MAPPINGS = 64 };

static bool has_load(const struct loaded_headers *headers)
{
    struct elf_segment segment;
    for (size_t i = 0; loaded_headers_segment(headers, i, &segment); i++)
        if (segment.type == PT_LOAD)
            return true;
    return false;
}

static bool read_table(struct loaded_headers *headers, struct memory_reader *memory,
                       uint64_t address, size_t size)
{
    headers->table_address = address;
    headers->table.size =
        memory->read(memory, address, buffer_reserve(&headers->table, size), size);
    if (headers->table.size < size || !has_load(headers))
        headers->table.size = 0;
    return headers->table.size;
}

/* Returns where `entry` holds the bytes at `offset` in the ELF file that `head` starts, or 0. */
static uint64_t address_in(const struct map_entry *entry, const struct map_entry *head,
                           uint64_t offset)
{
    /* Text that was moved to anonymous memory keeps its distance from the ELF header. */
    const bool is_moved_text = entry->executable && !map_entry_is_file(entry);
    if (!entry->readable || map_entry_is_device(entry) ||
        (!is_moved_text && !map_entries_share_file(entry, head)))
        return 0;
    const uint64_t address =
        is_moved_text ? head->start + offset : entry->start + head->offset + offset - entry->offset;
    return address >= entry->start && address < entry->end ? address : 0;
}

bool loaded_headers_read(struct loaded_headers *headers, struct span head, const struct maps *maps,
                         size_t first, struct memory_reader *memory)
{
    *headers = (struct loaded_headers){0};
    struct elf_header *header = &headers->header;
    if (!elf_header_parse(head, header))
        return false;
    const uint64_t offset = header->segments_offset, size = elf_segments_size(header);
    const struct span in_head = span_part(head, offset, size);
    header->segments_offset = 0;
    if (in_head.size) {
        buffer_add(&headers->table, in_head.data, in_head.size);
        headers->table_address = maps->entries[first].start + offset;
        return true;
    }
    const size_t end =
        size && size <= LARGEST_TABLE ? min_size(first + MOST_MAPPINGS, maps->count) : 0;
    for (size_t i = first; i < end; i++) {
        const uint64_t address = address_in(&maps->entries[i], &maps->entries[first], offset);
        if (address && read_table(headers, memory, address, (size_t)size))
            break;
    }
    return true;
}
