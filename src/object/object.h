/* A mapped file, opened and verified, with its debug data. Each part is loaded when first needed,
 * and a failure is remembered. Objects live in workers, until those exit.
 *
 * Addresses here are the file's own, as addr2line takes them. */
#ifndef USTACK_OBJECT_OBJECT_H
#define USTACK_OBJECT_OBJECT_H

#include "object/state.h"

/* Takes ownership of `file`. If `index` is already defined, only that object's `access`,
 * `skip_debug_data` and `origins` are updated. */
void objects_define(struct objects *objects, uint32_t index, struct file *file);
/* Returns the object, opening its file if need be, or NULL if `index` was never defined. */
struct object *objects_get(struct objects *objects, uint32_t index);

/* The loaded bytes from `address` to the end of their segment. */
struct span object_bytes(const struct object *object, uint64_t address);
/* The same, but empty for a segment that the process can write to. */
struct span object_constants(const struct object *object, uint64_t address);
/* The executable segment around `address`, and where that starts. */
struct span object_code(const struct object *object, uint64_t address, uint64_t *start);

/* The addresses from the first executable segment to the end of the last. */
struct range object_all_code(const struct object *object);

/* The file with the DWARF: the binary, or a separate one. NULL if there is none. */
const struct elf_file *object_debug_file(struct object *object);
/* Asks a debuginfod server, if that is allowed and nothing was found here. */
void object_fetch_debug_file(struct object *object);
/* Lets a thread begin on this file's DWARF, if lines will be wanted and no other file has begun. */
void object_inflate_ahead(struct object *object);
/* NULL if there is no DWARF; also, with a note, if it is damaged. */
Dwarf *object_dwarf(struct object *object);
/* Returns DWARF with only .debug_frame, so that the other sections need not be inflated. */
Dwarf *object_frames_dwarf(struct object *object);
/* The split unit behind a skeleton. False, with a note, if it cannot be found. */
bool object_split_unit(struct object *object, Dwarf_Die *skeleton, Dwarf_Die *split);

#endif
