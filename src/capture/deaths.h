/* Notices the targets that have died since they were read. The dump may have been the cause. */
#ifndef USTACK_CAPTURE_DEATHS_H
#define USTACK_CAPTURE_DEATHS_H

#include "base/clock.h"
#include "capture/live.h"

/* Makes each such process partial. Without `unnamed_too`, looks only at those that the user named.
 */
void mark_deaths(struct snapshot *snapshot, bool unnamed_too, struct deadline deadline);

#endif
