/* Finds the timeout in a system call's arguments. */
#ifndef USTACK_TARGET_TIMEOUTS_H
#define USTACK_TARGET_TIMEOUTS_H

#include "model/wait.h"
#include "target/source.h"

/* Sets the wait's `timed`, and its `timeout_ms` if the length can be read. */
void call_read_timeout(struct memory_reader *reader, const struct arch *arch, struct wait *wait);

#endif
