/* DWARF packages (.dwp), which hold the split units of a whole program. Debian 12's libdw cannot
 * read them, so one unit at a time is turned back into the .dwo file that it came from. */
#ifndef USTACK_OBJECT_PACKAGE_H
#define USTACK_OBJECT_PACKAGE_H

#include "object/elf_file.h"

/* Whether the file is a package that has this unit. */
bool package_has_unit(const struct elf_file *package, uint64_t unit_id);
/* Returns a descriptor, which the caller owns, for a .dwo file with that unit; or -1 if the unit is
 * absent or the package damaged. No section may be compressed. */
int package_open_unit(const struct elf_file *package, uint64_t unit_id);

#endif
