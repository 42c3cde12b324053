/* Tells whether a cgroup's freezer holds a thread. Whatever cannot be read counts as not frozen. */
#ifndef USTACK_PROC_FREEZER_H
#define USTACK_PROC_FREEZER_H

#include "proc/proc.h"

/* Ask only about a thread that is off its CPU. */
bool proc_is_frozen(int folder, int32_t tid);

#endif
