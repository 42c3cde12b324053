/* Waits to enter `synchronized`, and the owners of those monitors.
 *
 * A function that returns false has found no such wait, and has left the lock alone. */
#ifndef USTACK_RUNTIME_HOTSPOT_MONITORS_H
#define USTACK_RUNTIME_HOTSPOT_MONITORS_H

#include "runtime/hotspot/java_heap.h"

/* From Java 24, a virtual thread keeps its monitors when it leaves its carrier. A monitor then has
 * that thread's id, unless the thread locked the object before it had a monitor. */
struct virtual_owners {
    struct table ids, id_by_locked_object;
};

bool java_monitor_is_of(struct java_heap *heap, uint64_t monitor, uint64_t object);
bool java_monitor_of_thread(struct java_heap *heap, const struct virtual_owners *owners,
                            const struct known_thread *thread, struct lock *lock);
/* Reads again the monitors that platform threads wait for, once the virtual owners are known. */
void java_monitors_name_virtual_owners(struct java_heap *heap, const struct virtual_owners *owners);
/* Takes the object of a virtual thread that is blocked, and on no carrier. */
bool java_monitor_of_virtual(struct java_heap *heap, const struct virtual_owners *owners,
                             uint64_t thread, struct lock *lock);

#endif
