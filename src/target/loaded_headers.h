/* Finds the ELF header and the program headers of a loaded file in a process's memory. The program
 * headers may lie anywhere in the file, as after BOLT, and need not be loaded at all. */
#ifndef USTACK_TARGET_LOADED_HEADERS_H
#define USTACK_TARGET_LOADED_HEADERS_H

#include "elf/header.h"
#include "target/maps.h"
#include "target/source.h"

struct loaded_headers {
    struct elf_header header; /* its `segments_offset` is 0, to suit `table` */
    struct buffer table;      /* the program headers; empty if they could not be read */
    uint64_t table_address;
};

static inline bool map_entries_share_file(const struct map_entry *a, const struct map_entry *b)
{
    return a->inode == b->inode && a->device == b->device && strcmp(a->path, b->path) == 0;
}

/* `head` holds the first bytes of mapping number `first`. Returns false if they are no ELF
 * header. It returns true, with an empty table, if only the program headers are missing. The
 * caller frees `headers->table`. */
bool loaded_headers_read(struct loaded_headers *headers, struct span head, const struct maps *maps,
                         size_t first, struct memory_reader *memory);

/* Returns false past the last program header. */
static inline bool loaded_headers_segment(const struct loaded_headers *headers, size_t index,
                                          struct elf_segment *segment)
{
    return elf_segment_parse(buffer_span(&headers->table), &headers->header, index, segment);
}

#endif
