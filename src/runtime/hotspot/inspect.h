/* Gives a process's threads their Java frames, names and locks. */
#ifndef USTACK_RUNTIME_HOTSPOT_INSPECT_H
#define USTACK_RUNTIME_HOTSPOT_INSPECT_H

#include "runtime/hotspot/vm.h"
#include "runtime/runtime.h"

/* Returns a note on what could not be read, which the caller frees, or NULL. */
char *hotspot_inspect(const struct inspection *inspection, struct vm *vm,
                      const struct vm_table tables[VM_TABLE_COUNT]);

#endif
