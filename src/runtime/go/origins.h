/* Tells a Go program's own code from its dependencies and the standard library, and names the
 * functions in which it idles. These are its hooks label_place and label_process. */
#ifndef USTACK_RUNTIME_GO_ORIGINS_H
#define USTACK_RUNTIME_GO_ORIGINS_H

#include "model/snapshot.h"

void go_label_place(struct place *place, const char *module);
void go_label_process(struct process *process);

#endif
