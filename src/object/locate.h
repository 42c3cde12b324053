/* Finds an object's files, and accepts only those that are provably the right ones. Each try waits
 * for the opener, and may hang until the parent kills the worker. What is found stays mapped until
 * the worker exits. To find nothing is no error. */
#ifndef USTACK_OBJECT_LOCATE_H
#define USTACK_OBJECT_LOCATE_H

#include "object/state.h"

/* Sets `binary`, or else `file.missing`. */
void locate_binary(struct object *object);
/* Sets `debug` if a separate debug file is found on disk or, with `fetch`, on a debuginfod
 * server. */
void locate_debug_file(struct object *object, bool fetch);
/* Finds the dwz file, which holds the debug data that this object shares with others. */
bool locate_shared_debug_file(struct object *object, const char *name, const struct build_id *id,
                              struct elf_file *found);
/* Sets `package` if a .dwp file with this unit is found. */
void locate_package(struct object *object, uint64_t unit_id);
/* Returns a descriptor, which the caller owns, for the .dwo file that was at `path` when it was
 * built; or -1. It is left to libdw to verify that file. */
int locate_split_file(struct object *object, const char *path);
/* Maps the generated source file that the debug data calls `path`: the one beside the binary, or
 * else the one where it was built. The caller verifies and unmaps it. It is empty if there is none.
 */
struct span locate_generated_source(struct object *object, const char *build_folder,
                                    const char *path);

#endif
