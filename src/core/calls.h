/* Works out from a thread's registers which system call it was blocked in. */
#ifndef USTACK_CORE_CALLS_H
#define USTACK_CORE_CALLS_H

#include "target/source.h"

/* Sets the thread's wait, if it has one. `general` is its NT_PRSTATUS register set. `recorded` is
 * the number of the call that ustack saw it in while writing the core, or -1. */
void core_read_wait(struct memory_reader *reader, const struct arch *arch, struct span general,
                    int64_t recorded, struct thread *thread);

#endif
