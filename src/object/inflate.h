/* Compressed parts of ELF files. */
#ifndef USTACK_OBJECT_INFLATE_H
#define USTACK_OBJECT_INFLATE_H

#include "object/elf_file.h"

enum dwarf_need { NEED_FRAMES, NEED_LINES, NEED_VARIABLES, NEED_SPLIT_UNITS };

/* libdw inflates every section as it opens a file, which takes most of a small dump's time. This
 * sets `*plain` to a file with only the needed sections, inflated in parallel, or to the original
 * file if nothing is compressed. On failure it sets `*problem`. */
bool inflate_dwarf_sections(const struct elf_file *file, enum dwarf_need need,
                            struct elf_file *plain, const char **problem);
/* The MiniDebugInfo file inside `file`. */
bool inflate_mini_debug_info(struct span packed, struct elf_file *found);

#endif
