/* The names and lines of Java methods.
 *
 * The address of a Method is untrusted, and is checked against its class. The caller owns each
 * place that it gets. */
#ifndef USTACK_RUNTIME_HOTSPOT_METHOD_H
#define USTACK_RUNTIME_HOTSPOT_METHOD_H

#include "model/place.h"
#include "runtime/hotspot/vm.h"

/* Stands for a bytecode index that is not known. */
#define NO_BYTECODE UINT32_MAX

/* Returns the name that Java gives a class, which the caller frees, or NULL. */
char *class_name(struct vm *vm, uint64_t class);
bool method_is_native(struct vm *vm, uint64_t method);
bool method_has_goto_at(struct vm *vm, uint64_t method, uint32_t bytecode);
/* Turns a pointer into the method's bytecode into an index, or NO_BYTECODE if it lies outside. */
uint32_t method_bytecode_index(struct vm *vm, uint64_t method, uint64_t pointer);
/* Returns false, and leaves nothing to free, unless `method` is a readable Method. */
bool method_place(struct vm *vm, uint64_t method, uint32_t bytecode, struct place *place);

#endif
