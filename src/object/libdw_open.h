/* libdw opens split and shared debug files by itself, under names that it takes from the target's
 * debug data, and offers no hook. So this program defines open(): in a worker, those requests go
 * to the opener, which resolves them in the target's root and refuses anything but an ELF file. */
#ifndef USTACK_OBJECT_LIBDW_OPEN_H
#define USTACK_OBJECT_LIBDW_OPEN_H

#include "object/object.h"

/* From now on open() fails in this process, except on behalf of an object. */
void libdw_open_confine(void);
/* NULL ends it. */
void libdw_open_for(struct object *object);

#endif
