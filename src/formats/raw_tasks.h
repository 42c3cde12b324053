/* The words of a raw report that hold a group of tasks, beyond its frames. */
#ifndef USTACK_FORMATS_RAW_TASKS_H
#define USTACK_FORMATS_RAW_TASKS_H

#include "formats/raw_fields.h"

/* A record lists the creator as one more frame. The result borrows its texts from the group, so
 * only its two arrays are to be freed. */
struct stack raw_join_creator(const struct task_group *group);
/* Moves the stack's last frame to `creator`. */
void raw_split_creator(struct task_group *group);

void raw_add_task(struct buffer *record, const struct task_member *task);
void raw_read_tasks(struct raw_record *record, struct task_group *group);

#endif
