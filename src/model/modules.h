/* Adds to the modules of a process after its mappings have been read. */
#ifndef USTACK_MODEL_MODULES_H
#define USTACK_MODEL_MODULES_H

#include "model/snapshot.h"

/* Whether the module overlaps none that the process has. */
bool process_has_room_for(const struct process *process, const struct module *module);
void process_add_module(struct process *process, struct module module);
/* Generated code is a module only while a stack needs it. This carries such modules over from an
 * earlier sample of the process, whose stacks still refer to them. */
void process_keep_jit_modules(struct process *process, const struct process *earlier,
                              const struct snapshot *snapshot);

#endif
