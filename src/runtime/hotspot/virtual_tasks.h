/* Makes a task of each virtual thread, with its frames and with what it waits for. */
#ifndef USTACK_RUNTIME_HOTSPOT_VIRTUAL_TASKS_H
#define USTACK_RUNTIME_HOTSPOT_VIRTUAL_TASKS_H

#include "runtime/hotspot/waits.h"

/* Call it once the platform threads have their Java frames. It fills `monitor_owners`. */
void java_add_virtual_threads(struct java_waits *waits);

#endif
