/* Looks for what could end a wait on a descriptor or a child, besides the process at its other end.
 */
#ifndef USTACK_RELATIONS_ESCAPES_H
#define USTACK_RELATIONS_ESCAPES_H

#include "capture/remote.h"

/* Fills the timeouts and the doubts of the process's waits, and what lies unread in its full pipes.
 */
void escapes_find(struct remote *remote);

#endif
