/* Names the kinds of dump that ustack cannot read, so that a refusal says what the file is. */
#ifndef USTACK_CORE_FOREIGN_H
#define USTACK_CORE_FOREIGN_H

#include "base/error.h"
#include "elf/header.h"

/* Each of these returns true, and says why in `error`, if the dump is of a foreign kind. */

/* For a file that may be in any format. */
bool core_format_is_foreign(struct span bytes, struct error *error);
/* For an ELF core of at least a whole ELF header. */
bool core_header_is_foreign(struct span bytes, struct error *error);
bool core_note_is_foreign(const struct elf_note *note, struct error *error);

#endif
