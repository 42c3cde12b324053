/* Code that was registered through gdb's JIT interface. Its symbol file is an unlinked object whose
 * sections have been given their addresses in the process. */
#ifndef USTACK_OBJECT_JIT_IMAGE_H
#define USTACK_OBJECT_JIT_IMAGE_H

#include "model/memory.h"
#include "object/elf_file.h"

/* Turns a symbol file into an ELF file like any other, whose one segment is `code` at `address`.
 * This rewrites `image` in place, and the caller still owns it. Returns false if `image` holds no
 * ELF file. */
bool jit_image_link(struct buffer *image, uint64_t address, struct span code);

#endif
