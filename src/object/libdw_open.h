/* This program redefines open() and open64() for the whole process, libraries included. Our own
 * code therefore calls openat(), never open().
 *
 * The reason is that libdw opens split and shared debug files by itself, under names that it takes
 * from the target's debug data, and offers no hook. In a worker, our open() passes those requests
 * to the opener, which resolves them in the target's root and refuses anything but an ELF file.
 * Until libdw_open_confine() is called, open() behaves as usual. */
#ifndef USTACK_OBJECT_LIBDW_OPEN_H
#define USTACK_OBJECT_LIBDW_OPEN_H

#include "object/object.h"

/* From now on open() fails in this process, except while libdw_open_for() has named an object. */
void libdw_open_confine(void);
/* Makes open() look for the debug files of `object`, until this is called with NULL. */
void libdw_open_for(struct object *object);

#endif
