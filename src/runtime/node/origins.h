/* The hooks `label_place` and `label_process` for Node. */
#ifndef USTACK_RUNTIME_NODE_ORIGINS_H
#define USTACK_RUNTIME_NODE_ORIGINS_H

#include "model/snapshot.h"

/* Tells whether Node's own code goes by the name of this file. `path` may be NULL. */
bool node_is_named(const char *path);
void node_label_place(struct place *place, const char *module);
void node_label_process(struct process *process);

#endif
