/* Compressed parts of ELF files. */
#ifndef USTACK_OBJECT_INFLATE_H
#define USTACK_OBJECT_INFLATE_H

#include "model/memory.h"
#include "object/elf_file.h"

enum dwarf_need { NEED_FRAMES, NEED_LINES, NEED_VARIABLES, NEED_SPLIT_UNITS };

/* libdw inflates every section as it opens a file, which takes most of a small dump's time. This
 * sets `*plain` to a file with only the needed sections, inflated in parallel, or to the original
 * file if nothing is compressed. On failure it sets `*problem`. */
bool inflate_dwarf_sections(const struct elf_file *file, enum dwarf_need need,
                            struct elf_file *plain, const char **problem);

/* These do the same in steps, so that other work can go on meanwhile. Start it, open it, and finish
 * it, which frees it. Opening and finishing return what is wrong, or NULL. */
struct inflation *inflation_start(const struct elf_file *file, enum dwarf_need need);
bool inflation_has_thread(const struct inflation *inflation);
/* Does a few milliseconds of what opening would do. False if no such step is left. */
bool inflation_take_step(struct inflation *inflation);
/* Afterwards every section is whole but for a large .debug_info. */
const char *inflation_open(struct inflation *inflation, struct elf_file *plain);
struct span inflation_section(const struct inflation *inflation, const char *name);
/* True if a large .debug_info has `size` bytes and they have come, perhaps ahead of the rest. */
bool inflation_await_units(struct inflation *inflation, uint64_t size);
/* Makes a file whose .debug_info is only that part, which has been awaited. */
enum { MOST_UNIT_VIEWS = 32 };
bool inflation_view_unit(struct inflation *inflation, struct range unit, struct elf_file *view);
const char *inflation_finish(struct inflation *inflation);

/* The MiniDebugInfo file inside `file`. */
bool inflate_mini_debug_info(struct span packed, struct elf_file *found);

#endif
