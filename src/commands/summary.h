/* A summary prints few frames, and loading debug data is most of the cost of a dump. This keeps the
 * workers from looking up what will not be printed. */
#ifndef USTACK_COMMANDS_SUMMARY_H
#define USTACK_COMMANDS_SUMMARY_H

#include "model/snapshot.h"

/* Call this after the walk and before any name is asked for. It sets `left_unnamed` in the
 * processes that the overview only counts, and `skip_debug_data` in the files that hold no frame
 * that is printed with a line. The snapshot is left without an analysis. */
void summary_limit_lookups(struct snapshot *snapshot);
/* Sets `skip_debug_data` likewise for --brief. `numbered` says that the format numbers frames. */
void brief_limit_lookups(struct snapshot *snapshot, bool numbered);

#endif
