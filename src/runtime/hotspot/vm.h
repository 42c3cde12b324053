/* Reads HotSpot's own structures by name, through the tables that libjvm exports for debuggers.
 *
 * A name is "Type::field" for a field of that type or of a base of it, "Type" for a type's size, or
 * a constant's own name. Alternatives for different versions are separated by "|". Names must be
 * string literals, since what they mean is cached by their address. */
#ifndef USTACK_RUNTIME_HOTSPOT_VM_H
#define USTACK_RUNTIME_HOTSPOT_VM_H

#include "runtime/kit/inspection.h"

#define JAVA_KEYWORD "java"

enum { VM_WORD = 8, OLDEST_JAVA = 8, NEWEST_JAVA = 25, VM_KNOWN_PLACES = 1024 };

struct vm_entry {
    uint64_t value; /* an offset, the address of a static field, a size or a constant */
    uint64_t type;  /* the hash of a field's type, or of a type's base */
};

struct vm {
    struct inspection *inspection;
    struct heap *heap; /* the inspection's */
    unsigned version;  /* of Java */
    struct vm_entry *entries;
    size_t entry_count;
    struct table entry_by_hash;
    struct heap_field *meanings;
    size_t meaning_count;
    struct table meaning_by_name;
    /* Threads share most of their frames, so method_place() keeps its latest results. */
    struct vm_known_place {
        uint64_t method;
        uint32_t bytecode;
        struct place place; /* without a function in a slot that is free */
    } known_places[VM_KNOWN_PLACES];
};

/* Fills everything but `inspection` and `heap`, which the caller sets first. Returns false if the
 * tables are damaged. Call vm_deinit() in either case. */
bool vm_load(struct vm *vm);
void vm_deinit(struct vm *vm);

bool vm_has(struct vm *vm, const char *name);
/* Each of these gives 0 and sets `heap.failed` if the name or the memory is missing. */
uint64_t vm_value(struct vm *vm, const char *name);
uint64_t vm_read(struct vm *vm, uint64_t object, const char *field);
uint64_t vm_read_static(struct vm *vm, const char *field);
/* Tells whether a boolean -XX option is on. One that this version lacks is `otherwise`. */
bool vm_option(struct vm *vm, const char *option, bool otherwise);

/* Reads an integer in HotSpot's variable-length form, and moves `*address` past it. */
uint32_t vm_read_packed(struct vm *vm, uint64_t *address);
/* Returns a Symbol's text, which the caller frees, or NULL. */
char *vm_symbol(struct vm *vm, uint64_t symbol);
/* Returns the text at this index of a constant pool, which the caller frees, or NULL. */
char *vm_pool_text(struct vm *vm, uint64_t pool, uint64_t index);

#endif
