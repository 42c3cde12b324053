/* Adds modules of generated or copied code to a process whose mappings have been read, and keeps
 * its list sorted. Adding one moves the others, so pointers to them die. */
#ifndef USTACK_MODEL_MODULES_H
#define USTACK_MODEL_MODULES_H

#include "model/snapshot.h"

/* Tells whether the module is not empty, overlaps none that the process has, and stays within
 * LIMIT_MAPPINGS. */
bool process_has_room_for(const struct process *process, const struct module *module);
/* The caller must have asked process_has_room_for(). */
void process_add_module(struct process *process, struct module module);
/* Generated code is a module only while a stack needs it. This carries such modules over from an
 * earlier sample of the process, whose stacks still refer to them. */
void process_keep_jit_modules(struct process *process, const struct process *earlier,
                              const struct snapshot *snapshot);
/* Returns the first module that maps this file of the snapshot and is no copy, or NULL. */
const struct module *process_module_of_file(const struct process *process, uint32_t file);

#endif
