#include "target/module_layout.h"

#include <elf.h>

#include "target/loaded_headers.h"

enum { HEAD_SIZE = 4096, MOST_BETWEEN_SEGMENTS = 4 };

static struct span read_page(struct memory_reader *memory, uint64_t address, uint64_t size,
                             uint8_t page[HEAD_SIZE])
{
    return (struct span){page, memory->read(memory, address, page, min_size(size, HEAD_SIZE))};
}

/* Tells whether `entry` belongs to another library of the archive than `head` and `last`. A library
 * starts with a segment that is not writable, and its segments are no closer in memory than in the
 * file. */
static bool starts_another_library(const struct map_entry *head, const struct map_entry *last,
                                   const struct map_entry *entry)
{
    return head->offset &&
           ((last->writable && !entry->writable) || entry->offset < head->offset ||
            (last->readable && entry->offset > last->offset + (entry->start - last->start)));
}

/* Returns the mapping of the segment that follows the one in mapping `at`, or 0. Zeroed data may
 * lie between them, and so may text that was moved to anonymous memory. */
static size_t next_segment(const struct maps *maps, size_t first, size_t at)
{
    const struct map_entry *head = &maps->entries[first], *last = &maps->entries[at];
    for (size_t i = at + 1; i < maps->count && i <= at + MOST_BETWEEN_SEGMENTS; i++) {
        const struct map_entry *entry = &maps->entries[i];
        if (!map_entry_is_file(entry))
            continue;
        const bool starts_another = starts_another_library(head, last, entry) ||
                                    (i > at + 1 && entry->offset <= head->offset);
        return map_entries_share_file(head, entry) && !starts_another ? i : 0;
    }
    return 0;
}

struct module_layout module_layout_from_mappings(const struct maps *maps, size_t first)
{
    struct module_layout layout = {0};
    const struct map_entry *head = &maps->entries[first];
    size_t at = first;
    do {
        const struct map_entry *entry = &maps->entries[at];
        if (entry->executable && !layout.is_elf)
            layout = (struct module_layout){.is_elf = true,
                                            .code_start = entry->start - head->start,
                                            .code_offset = entry->offset - head->offset};
        layout.size = entry->end - head->start;
    } while ((at = next_segment(maps, first, at)));
    return layout;
}

static struct module_layout layout_from_segments(const struct loaded_headers *headers,
                                                 struct file *file)
{
    struct module_layout layout = {0};
    struct elf_segment segment;
    for (size_t i = 0, loads = 0; loaded_headers_segment(headers, i, &segment); i++) {
        if (segment.type != PT_LOAD)
            continue;
        if (loads++ == 0) {
            file->link_address = segment.address - segment.offset;
            /* A writable first segment may differ from the file, as in the vDSO of a patched
             * kernel, so it is not used to identify the file. */
            file->head_size =
                segment.flags & PF_W
                    ? 0
                    : (uint32_t)min_u64(HEAD_SIZE, segment.offset + segment.file_size);
        }
        layout.size =
            max_u64(layout.size, segment.address + segment.memory_size - file->link_address);
        if ((segment.flags & PF_X) && !layout.is_elf) {
            layout.is_elf = true;
            layout.code_start = segment.address - file->link_address;
            layout.code_offset = segment.offset;
        }
    }
    return layout;
}

static void read_build_id(const struct loaded_headers *headers, struct span head, uint64_t base,
                          struct memory_reader *memory, struct file *file)
{
    uint8_t page[HEAD_SIZE];
    struct elf_segment segment;
    for (size_t i = 0; !file->build_id.size && loaded_headers_segment(headers, i, &segment); i++) {
        if (segment.type != PT_NOTE)
            continue;
        const uint64_t offset = segment.address - file->link_address;
        const struct span in_head = span_part(head, offset, segment.file_size);
        elf_notes_build_id(in_head.size ? in_head
                                        : read_page(memory, base + offset, segment.file_size, page),
                           segment.alignment, &file->build_id);
    }
}

/* Linkers put the build-id in the first page, which is all that the kernel's cores keep of a file.
 */
static void search_for_build_id(struct span head, struct build_id *id)
{
    static const uint8_t type_and_owner[] = {NT_GNU_BUILD_ID, 0, 0, 0, 'G', 'N', 'U', 0};
    const uint8_t *found = memmem(head.data, head.size, type_and_owner, sizeof type_and_owner);
    if (found)
        elf_notes_build_id(
            span_from(head, (size_t)(found - head.data) - offsetof(Elf32_Nhdr, n_type)), 4, id);
}

struct module_layout module_layout_from_headers(const struct maps *maps, size_t first,
                                                struct memory_reader *memory, struct file *file)
{
    uint8_t page[HEAD_SIZE];
    const struct map_entry *entry = &maps->entries[first];
    const struct span head = read_page(memory, entry->start, HEAD_SIZE, page);
    struct loaded_headers headers;
    struct module_layout layout = {0};
    if (!loaded_headers_read(&headers, head, maps, first, memory))
        return layout;
    if (headers.table.size) {
        layout = layout_from_segments(&headers, file);
        layout.program_headers = headers.table_address - entry->start;
        read_build_id(&headers, head, entry->start, memory, file);
    } else if (headers.header.segment_count) {
        layout = module_layout_from_mappings(maps, first);
        file->head_size = entry->writable ? 0 : HEAD_SIZE;
        search_for_build_id(head, &file->build_id);
    }
    buffer_deinit(&headers.table);
    file->head_size = file->build_id.size ? 0 : (uint32_t)min_size(file->head_size, head.size);
    file->head_checksum = file->head_size ? checksum(span_part(head, 0, file->head_size)) : 0;
    file->arch = layout.arch = headers.header.arch;
    return layout;
}
