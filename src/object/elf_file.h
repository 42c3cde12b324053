/* One ELF file in memory, with its sections as plain bytes. The caller owns the bytes, and every
 * span and name points into them. They are untrusted: a section that is absent, or does not lie
 * inside the file, is empty. */
#ifndef USTACK_OBJECT_ELF_FILE_H
#define USTACK_OBJECT_ELF_FILE_H

#include <gelf.h>

#include "elf/header.h"

struct elf_file {
    struct span bytes; /* empty if there is no file */
    Elf *elf;
    struct elf_header header;
    struct build_id build_id;
    size_t section_names;
};

struct elf_section {
    Elf_Scn *handle;
    GElf_Shdr header;
    const char *name;
    struct span bytes; /* as in the file, so possibly compressed */
};

/* `bytes` must be writable and stay where they are. False if they hold no ELF header. */
bool elf_file_init(struct elf_file *file, struct span bytes);
void elf_file_deinit(struct elf_file *file);

/* Moves `section` on to the next section. Start with a zeroed `section`. */
bool elf_file_next_section(const struct elf_file *file, struct elf_section *section);
bool elf_file_section_at(const struct elf_file *file, size_t index, struct elf_section *section);
/* Returns false unless the section exists and has contents. */
bool elf_file_find_section(const struct elf_file *file, const char *name,
                           struct elf_section *section);
struct span elf_file_section(const struct elf_file *file, const char *name);
/* Whether the file has the section .debug_NAME, under that name or its old compressed one. */
bool elf_file_has_dwarf(const struct elf_file *file, const char *name);
bool elf_file_find_segment(const struct elf_file *file, uint32_t type, struct elf_segment *segment);
/* Reads DWARF 5's link to a shared debug file. Returns that file's name, which is empty in the
 * shared file itself, or NULL if there is no link. Both files have the same `id`. */
const char *elf_file_supplement(const struct elf_file *file, struct span *id);
/* Whether the file holds its code. A separate debug file does not. */
bool elf_file_has_code(const struct elf_file *file);

#endif
