/* Works out how one ELF file lies in a process's memory, and what identifies it. No file is
 * opened. The headers are the target's own, so check a layout against the mappings before
 * relying on it. */
#ifndef USTACK_TARGET_MODULE_LAYOUT_H
#define USTACK_TARGET_MODULE_LAYOUT_H

#include "target/maps.h"
#include "target/source.h"

/* Addresses are relative to the module's base. */
struct module_layout {
    bool is_elf; /* false also for an ELF file that has no code, or that could not be read */
    uint64_t size;
    uint64_t code_start, code_offset; /* of the first executable segment */
    uint64_t program_headers;
    const struct arch *arch;
};

/* Reads the headers that start in mapping number `first`, and fills in the file's CPU, link address
 * and identity. */
struct module_layout module_layout_from_headers(const struct maps *maps, size_t first,
                                                struct memory_reader *memory, struct file *file);
/* Takes the file to span the neighbouring mappings of it, for when its headers cannot be read. */
struct module_layout module_layout_from_mappings(const struct maps *maps, size_t first);

#endif
