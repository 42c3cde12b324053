/* The program that the user names beside a core, as in `ustack EXE CORE`. Its bytes and its path
 * are only borrowed. */
#ifndef USTACK_CORE_PROGRAM_H
#define USTACK_CORE_PROGRAM_H

#include "base/error.h"
#include "model/snapshot.h"

/* Tells whether the bytes are those of an executable or a shared library. */
bool core_program_recognise(struct span bytes);
/* Makes the file at `path`, which holds `bytes`, the process's program. Fails if it is another
 * program than the one whose entry point is at `entry`. */
bool core_program_use(struct snapshot *snapshot, const struct process *process, uint64_t entry,
                      const char *path, struct span bytes, struct error *error);

#endif
