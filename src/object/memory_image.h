/* Rebuilds an ELF file from its loaded segments, for when the file itself is out of reach. */
#ifndef USTACK_OBJECT_MEMORY_IMAGE_H
#define USTACK_OBJECT_MEMORY_IMAGE_H

#include "object/opener.h"

/* A descriptor for a file with the code, the unwind tables and the dynamic symbols; or -1. */
int memory_image_build(const struct file_origin *origin, const struct lookup_settings *settings,
                       struct progress *progress);

#endif
