/* Waits for another thread to finish initialising a class. The JVM's own dump shows no such wait.
 */
#ifndef USTACK_RUNTIME_HOTSPOT_CLASS_INIT_H
#define USTACK_RUNTIME_HOTSPOT_CLASS_INIT_H

#include "runtime/hotspot/java_heap.h"

/* The thread must have its Java frames. Returns false, and leaves the lock alone, unless it is
 * proven to be in such a wait. */
bool java_awaited_class(struct java_heap *heap, const struct known_thread *thread,
                        struct lock *lock);

#endif
