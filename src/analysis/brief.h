/* What --brief leaves out: the frames of runtimes and of compiled standard libraries, and the
 * threads and tasks that a runtime keeps for itself. The frames must have their origins. */
#ifndef USTACK_ANALYSIS_BRIEF_H
#define USTACK_ANALYSIS_BRIEF_H

#include "analysis/backtrace.h"

bool brief_keeps_frame(const struct named_frame *named);
/* The frames that stay keep their numbers. */
void brief_drop_frames(struct backtrace *backtrace);
/* Call this before the analysis, whose findings point to the groups that this moves. */
void brief_drop_tasks(struct snapshot *snapshot);
/* Call this after the analysis. A thread that has crashed or is part of a finding stays. */
void brief_hide_threads(struct snapshot *snapshot);

#endif
