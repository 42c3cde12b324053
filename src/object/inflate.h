/* Inflates the compressed parts of ELF files. What is inflated stays mapped until the process ends,
 * since libdw's results point into it. */
#ifndef USTACK_OBJECT_INFLATE_H
#define USTACK_OBJECT_INFLATE_H

#include "object/elf_file.h"

enum dwarf_need { NEED_FRAMES, NEED_LINES, NEED_VARIABLES, NEED_SPLIT_UNITS };

/* libdw inflates every section as it opens a file, which takes most of a small dump's time. These
 * inflate only the needed ones. Starting hands the largest to a thread and returns at once; `file`
 * must stay where it is until the inflation is finished. */
struct inflation *inflation_start(const struct elf_file *file, enum dwarf_need need);
bool inflation_has_thread(const struct inflation *inflation);
/* Inflates what the thread has not taken, waits for the thread, and frees the inflation. Sets
 * `*plain` to a file with the sections, each whole and verified, or to the original if nothing is
 * compressed. Returns what is wrong, or NULL. */
const char *inflation_finish(struct inflation *inflation, struct elf_file *plain);

/* Unpacks a .gnu_debugdata section. False if it is damaged, too large or holds no ELF file. */
bool inflate_mini_debug_info(struct span packed, struct elf_file *found);

#endif
