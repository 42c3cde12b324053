/* Looks for what could end a wait besides those who hold what it is for: a timeout, a timer or a
 * signal handler. Call these from an item of the pool. */
#ifndef USTACK_RELATIONS_ESCAPES_H
#define USTACK_RELATIONS_ESCAPES_H

#include "capture/remote.h"

/* Fills the timeouts and the doubts of the process's waits, and what lies unread in its full pipes.
 */
void escapes_find(struct remote *remote);
/* Returns how many bytes lie in the pipe now, or 0 if that cannot be asked harmlessly. */
uint32_t escapes_count_unread(const struct remote *remote, const struct endpoint *pipe);

#endif
