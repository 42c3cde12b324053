/* Makes small ELF files out of chosen sections, since libdw takes its input in no other form. The
 * caller keeps the sections' names alive, owns the descriptor, and adds at most MOST_NEW_SECTIONS.
 */
#ifndef USTACK_OBJECT_ELF_BUILDER_H
#define USTACK_OBJECT_ELF_BUILDER_H

#include "object/elf_file.h"

struct new_section {
    const char *name;
    uint64_t offset, size;
};

/* A zeroed builder is empty. */
struct elf_builder {
    struct buffer bytes; /* add each section's contents here, then call elf_builder_end_section() */
    struct new_section *sections;
    size_t count;
};

/* The headers of up to 32 sections fit in this. The contents follow it. */
enum { ROOM_FOR_HEADERS = 4096, MOST_NEW_SECTIONS = 32 };

/* Fills `out` with an ELF header like that of `model`, the section headers and their names. */
void elf_write_headers(const struct elf_file *model, const struct new_section *sections,
                       size_t count, uint8_t out[ROOM_FOR_HEADERS]);

/* Makes a section of the bytes that were added since the last one, if there are any. */
void elf_builder_end_section(struct elf_builder *builder, const char *name);
/* Frees what the builder holds. Returns a descriptor for the finished file, or -1. */
int elf_builder_open(struct elf_builder *builder, const struct elf_file *model);

#endif
