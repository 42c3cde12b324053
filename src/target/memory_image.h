/* Rebuilds an ELF file from its loaded segments, for when the file itself is out of reach. */
#ifndef USTACK_TARGET_MEMORY_IMAGE_H
#define USTACK_TARGET_MEMORY_IMAGE_H

#include "target/source.h"

/* Returns a descriptor, which the caller owns, for a file with the code, the unwind tables and the
 * dynamic symbols; or -1. The segment of a program's variables, which ends in zeroed memory, is
 * left out, and so is all that lies outside the module. Call this from an item of the pool. */
int memory_image_build(struct memory_reader *reader, const struct process *process,
                       const struct module *module, const struct file *file);

#endif
