/* Reads Java objects. The collector may be moving them, so every field is looked up in the class of
 * the object that is really there. An address of 0 stands for null and for anything unreadable,
 * which also sets the heap's `failed`.
 *
 * Classes are named as the VM names them, with slashes. The names of classes and fields must be
 * string literals, since offsets are cached by their addresses. It borrows the VM. */
#ifndef USTACK_RUNTIME_HOTSPOT_JAVA_HEAP_H
#define USTACK_RUNTIME_HOTSPOT_JAVA_HEAP_H

#include "runtime/hotspot/zgc.h"

#define THREAD_CLASS "java/lang/Thread"
#define VIRTUAL_THREAD_CLASS "java/lang/VirtualThread"
#define CONCURRENT_PACKAGE "java/util/concurrent/"

/* How a pointer of 32 bits or fewer becomes an address. */
struct compression {
    bool is_used;
    uint64_t base, shift;
};

struct java_heap {
    struct vm *vm;
    struct compression references, classes;
    bool compact_headers;
    struct zgc zgc;
    struct table offset_by_field;
};

/* The elements of an array of references. */
struct java_array {
    uint64_t first, length;
};

void java_heap_init(struct java_heap *heap, struct vm *vm);
void java_heap_deinit(struct java_heap *heap);

/* Follows a reference that the VM keeps outside the heap. */
uint64_t java_root(struct java_heap *heap, uint64_t address);
/* Follows one of the VM's members that is such a reference, or in later versions a handle. */
uint64_t java_handle(struct java_heap *heap, uint64_t address, bool is_indirect);
/* Follows the reference in the field at `address`. */
uint64_t java_reference(struct java_heap *heap, uint64_t address);
uint8_t java_reference_size(const struct java_heap *heap);

/* Returns the address of a field that `class` declares, or that the VM adds to it. It is 0 if the
 * object is no such instance, and that is no failure. */
uint64_t java_field(struct java_heap *heap, uint64_t object, const char *class, const char *field);
/* These read such a field, and fail if there is none. The size is in bytes. */
uint64_t java_follow(struct java_heap *heap, uint64_t object, const char *class, const char *field);
uint64_t java_number(struct java_heap *heap, uint64_t object, const char *class, const char *field,
                     size_t size);
/* Returns the bytes of an object that is no array. */
struct range java_extent(struct java_heap *heap, uint64_t object);
/* Tells whether the collector has left a forwarding address in the object. */
bool java_was_moved(struct java_heap *heap, uint64_t object);

struct java_array java_array(struct java_heap *heap, uint64_t array);
uint64_t java_element(struct java_heap *heap, struct java_array array, uint64_t index);
/* Returns a String or an array of char as UTF-8, which the caller frees, or NULL. */
char *java_text(struct java_heap *heap, uint64_t object);

/* A class is the address of the VM's Klass. This returns the object's own, or the base of it that
 * has this name, or 0. */
uint64_t java_base_class(struct java_heap *heap, uint64_t object, const char *name);
bool java_class_is_named(struct vm *vm, uint64_t class, const char *name);
/* Returns the class's Class object, which holds its static fields. */
uint64_t java_mirror(struct java_heap *heap, uint64_t class);
/* Returns the address of a static field, or 0 if the class is 0 or has no such field. */
uint64_t java_static(struct java_heap *heap, uint64_t class, const char *field);

#endif
