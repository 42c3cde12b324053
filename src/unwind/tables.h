/* The steps that need no guess: through a signal frame, by a runtime's own table, or by an unwind
 * table. This is where libunwind or the portable stepper is chosen, and counted for --stats. */
#ifndef USTACK_UNWIND_TABLES_H
#define USTACK_UNWIND_TABLES_H

#include "unwind/site.h"

/* Returns STEP_NO_RULE if no table covers the position. A table is believed: nothing here checks
 * that the caller's pc is code. */
enum step_status step_by_tables(struct walk *walk, const struct cursor *from,
                                const struct position *position, struct cursor *to);

#endif
