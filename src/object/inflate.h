/* Compressed parts of ELF files. */
#ifndef USTACK_OBJECT_INFLATE_H
#define USTACK_OBJECT_INFLATE_H

#include "object/elf_file.h"

enum dwarf_need { NEED_FRAMES, NEED_LINES, NEED_VARIABLES };

/* libdw inflates every section as it opens a file, which takes most of a small dump's time. This
 * returns a file for libdw with only the needed sections, inflated in parallel, or the original
 * file if nothing is compressed. On failure it returns NULL and sets `*problem`. */
Elf *inflate_dwarf_sections(const struct elf_file *file, enum dwarf_need need,
                            const char **problem);
/* The MiniDebugInfo file inside `file`. */
bool inflate_mini_debug_info(struct span packed, struct elf_file *found);

#endif
