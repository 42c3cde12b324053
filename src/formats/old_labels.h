/* Release 1.1 stored numbers for its three runtimes and for the kinds of lock, where there are
 * labels now. This turns them into the labels that make its files print as they did.
 *
 * Its tables are frozen: a new runtime or lock has no place here. A number that 1.1 did not have
 * fails the reader. */
#ifndef USTACK_FORMATS_OLD_LABELS_H
#define USTACK_FORMATS_OLD_LABELS_H

#include "formats/codec.h"

/* Each of these stands in a table of encoding.c as a row with `until`. */
DECLARE_TABLE(old_lock_kind, struct lock_kind);
DECLARE_TABLE(old_place_runtime, struct place);
DECLARE_TABLE(old_runtime_thread, struct runtime_thread);
DECLARE_TABLE(old_task_runtime, struct task_group);

/* In a raw report, the words that 1.1 wrote still imply their labels. A reader adds those to what
 * it has read, and a writer omits them from a copy of its own. */
void old_labels_add_to_thread(struct runtime_thread *thread);
void old_labels_omit_from_thread(struct runtime_thread *thread);
void old_labels_add_to_tasks(struct task_group *group);
void old_labels_omit_from_tasks(struct task_group *group);

#endif
