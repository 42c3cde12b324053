/* Reads ELF headers and notes of either word size from plain bytes, as found in a target's
 * memory or in a core that was cut short, where libelf has no whole file to open.
 *
 * Nothing is allocated: a note points into the bytes that it came from. Reads stay inside those
 * bytes, but the offsets, sizes and counts that come back are the file's own, and untrusted. */
#ifndef USTACK_ELF_HEADER_H
#define USTACK_ELF_HEADER_H

#include "model/file.h"

struct elf_header {
    const struct arch *arch; /* NULL for a CPU that is not supported */
    uint8_t word_size;
    uint16_t type;
    uint64_t entry;
    uint64_t segments_offset, sections_offset;
    uint32_t segment_count;
};

struct elf_segment {
    uint32_t type, flags;
    uint64_t offset, address, file_size, memory_size, alignment;
};

struct elf_note {
    uint32_t type;
    const char *owner;
    struct span data;
};

bool elf_has_magic(struct span bytes);
/* Returns false unless `bytes` starts with a little-endian ELF header. It needs 64 bytes even
 * for a 32-bit one. */
bool elf_header_parse(struct span bytes, struct elf_header *header);
/* Returns the size of all the program headers together. */
uint64_t elf_segments_size(const struct elf_header *header);
/* `bytes` starts where `header->segments_offset` counts from. Returns false past the last
 * program header, and at one that lies outside `bytes`. */
bool elf_segment_parse(struct span bytes, const struct elf_header *header, size_t index,
                       struct elf_segment *segment);
/* Takes the next note off `notes`. Returns false at the end, and at a damaged note. */
bool elf_note_next(struct span *notes, uint64_t alignment, struct elf_note *note);
/* Returns false, and leaves `id` alone, if there is no build-id or it is too long. */
bool elf_notes_build_id(struct span notes, uint64_t alignment, struct build_id *id);

#endif
