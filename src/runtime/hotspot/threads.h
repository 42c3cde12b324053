/* The threads that the VM knows, and their Thread objects.
 *
 * A thread's address in the roster is that of its JavaThread. Whatever cannot be read is left out,
 * or is 0 or NULL. */
#ifndef USTACK_RUNTIME_HOTSPOT_THREADS_H
#define USTACK_RUNTIME_HOTSPOT_THREADS_H

#include "runtime/hotspot/java_heap.h"

/* Fills the inspection's roster, and tells whether any thread was found. */
bool java_threads_list(struct vm *vm);
/* Returns the thread's own object, if that points back to the thread. */
uint64_t java_thread_object(struct java_heap *heap, const struct known_thread *thread);
/* Returns the same, or else the virtual thread that it carries. */
uint64_t java_current_thread(struct java_heap *heap, const struct known_thread *thread);

/* The rest take a Thread object. */

const struct known_thread *java_platform_thread(struct java_heap *heap, uint64_t object);
/* Returns 0 unless it is a virtual thread. */
uint64_t java_virtual_id(struct java_heap *heap, uint64_t object);
/* Returns the address of a field that Java 19 moved into an object of its own, and may have
 * renamed.
 */
uint64_t java_thread_field(struct java_heap *heap, uint64_t object, const char *field,
                           const char *older_field);
/* The caller frees the name. */
char *java_thread_name(struct java_heap *heap, uint64_t object);

#endif
