/* Tells a Java program's own code from its dependencies and the standard library, and names the
 * functions in which it idles. These are its hooks label_place and label_process. */
#ifndef USTACK_RUNTIME_HOTSPOT_ORIGINS_H
#define USTACK_RUNTIME_HOTSPOT_ORIGINS_H

#include "model/snapshot.h"

void java_label_place(struct place *place, const char *module);
void java_label_process(struct process *process);

#endif
