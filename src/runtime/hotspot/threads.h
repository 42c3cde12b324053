/* The threads that the VM knows, their names, and the locks that they wait for.
 *
 * A thread's address in the roster is that of its JavaThread. Whatever cannot be read is left out.
 */
#ifndef USTACK_RUNTIME_HOTSPOT_THREADS_H
#define USTACK_RUNTIME_HOTSPOT_THREADS_H

#include "runtime/hotspot/java_heap.h"

/* Fills the inspection's roster, and tells whether any thread was found. */
bool java_threads_list(struct vm *vm);
/* The caller frees the name. It is NULL if it cannot be read. */
char *java_thread_name(struct java_heap *heap, const struct known_thread *thread);
/* Changes nothing unless the thread waits for a monitor or an owned lock. */
void java_thread_lock(struct java_heap *heap, const struct known_thread *thread, struct lock *lock);

#endif
