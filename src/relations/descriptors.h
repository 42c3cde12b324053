/* Looks through all of a process's descriptors, and at the waits on them that the call alone does
 * not explain. It reads only /proc. A step that is left out or cut short only leaves facts out. */
#ifndef USTACK_RELATIONS_DESCRIPTORS_H
#define USTACK_RELATIONS_DESCRIPTORS_H

#include "capture/remote.h"

/* Fills the process's `descriptors` with every socket and file that may matter, identifies those
 * that its tasks wait on, and recognises prompts and FIFOs. Its threads' polled descriptors must
 * have been identified. Call this from an item of the pool. */
void descriptors_list(struct remote *remote);
/* Finds the rivals for file locks, and drops what has turned out not to matter. Call this at the
 * end, even if the other steps were cut short. */
void descriptors_sift(struct snapshot *snapshot);

#endif
