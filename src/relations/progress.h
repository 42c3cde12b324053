/* Tells a stuck wait from a slow one, by watching it for up to a second. It only reads: no thread
 * is stopped, and processes that were not dumped are seen through their /proc files alone.
 *
 * The watch ends as soon as everything has moved, so only what is stuck costs the whole second. */
#ifndef USTACK_RELATIONS_PROGRESS_H
#define USTACK_RELATIONS_PROGRESS_H

#include "base/clock.h"
#include "model/suspect.h"

/* Sets the `progress` of each suspect's wait. Whatever could not be watched to the end is left at
 * PROGRESS_POSSIBLE. Returns false if the deadline was the reason. */
bool progress_watch(const struct snapshot *snapshot, struct suspects *suspects,
                    struct deadline deadline);

#endif
