/* Ties each captured stack to the libraries that were loaded at its moment.
 *
 * Mappings are read before stacks, and a program that reloads plugins may put another file at the
 * same address in between, and even put the first one back. So a reading of the modules, a view, is
 * tied to a thread only with one of two proofs:
 *
 * - The thread was asleep or held while the view was read. Its code cannot be unloaded under it.
 * - The stamp was the same before and after both. The stamp is a hash of the dynamic linker's
 *   counters, which every load changes, whichever thread does it.
 *
 * Most processes load nothing during a dump, and have only their first view. Views belong to the
 * `live_process` and last for one sample. All functions but the last read the target, so call them
 * from an item of the pool. Those that return a view give NULL if they have no proof. */
#ifndef USTACK_CAPTURE_CODE_VIEWS_H
#define USTACK_CAPTURE_CODE_VIEWS_H

#include "capture/remote.h"

/* Starts the first view, which the caller completes by finding the process's modules in `maps`.
 * Those are read again if they may be older than the stamp. */
void code_views_begin(struct remote *remote, struct module_finder *finder, struct maps *maps);
/* Returns 0 for a process whose dynamic linker is unknown, or that has none. */
uint64_t code_stamp(struct remote *remote);
/* Tells whether the dynamic linker has been at work since the first view. */
bool code_has_changed(struct remote *remote);
/* Loading a file always causes page faults, so a process that has had none has loaded nothing. */
bool code_could_have_changed(const struct remote *remote);
/* Reads the present modules and code into a zeroed `layout`, which the caller gives to
 * process_clear_mappings(). Returns false if the mappings cannot be read. */
bool code_read_layout(struct remote *remote, struct process *layout);
/* Tells whether two layouts have different code, or only one has any, at the address. */
bool code_differs(const struct process *a, const struct process *b, uint64_t address);

/* For a thread that is held. It may use pool_scratch(), and declines if it would take long. */
const struct code_view *code_view_while_held(struct remote *remote);
/* For a stack that was sampled after code_stamp() gave `stamp`. */
const struct code_view *code_view_since(struct remote *remote, uint64_t stamp);
/* Ties those of the threads that were just captured and have no view yet. With `may_peek`, one that
 * has woken too soon for that is peeked again. */
void code_views_tie(struct remote *remote, struct thread **threads, size_t count, bool may_peek);

/* Gives the process the modules of the view that suits its stacks best. Nothing else may be using
 * the process. */
void code_views_show_best(struct process *process);

#endif
