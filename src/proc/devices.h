/* Tells the ordinary files under /dev, such as Kubernetes' huge pages, from the devices there. The
 * list of mappings gives only paths. */
#ifndef USTACK_PROC_DEVICES_H
#define USTACK_PROC_DEVICES_H

#include "target/maps.h"

/* Sets `is_ordinary` for such mappings. One about which nothing can be learnt stays a device. */
void proc_find_ordinary_files(int folder, int32_t tid, struct maps *maps);

#endif
