/* Reads Java objects. The collector may be moving them, so every field is looked up in the class of
 * the object that is really there. An address of 0 stands for null and for anything unreadable.
 *
 * It borrows the VM, and owns a cache of offsets. */
#ifndef USTACK_RUNTIME_HOTSPOT_JAVA_HEAP_H
#define USTACK_RUNTIME_HOTSPOT_JAVA_HEAP_H

#include "runtime/hotspot/zgc.h"

struct java_heap {
    struct vm *vm;
    bool compressed_references, compressed_classes, compact_headers;
    struct zgc zgc;
    struct table offset_by_field;
};

void java_heap_init(struct java_heap *heap, struct vm *vm);
void java_heap_deinit(struct java_heap *heap);

/* Follows a reference that the VM keeps outside the heap. */
uint64_t java_root(struct java_heap *heap, uint64_t address);
/* Returns the address of a field that `class` declares, or 0 if the object is no such instance. */
uint64_t java_field(struct java_heap *heap, uint64_t object, const char *class, const char *field);
/* Follows the reference in the field at `address`. */
uint64_t java_reference(struct java_heap *heap, uint64_t address);
uint8_t java_reference_size(const struct java_heap *heap);
/* Returns a String or an array of char as UTF-8, which the caller frees, or NULL. */
char *java_text(struct java_heap *heap, uint64_t object);

#endif
