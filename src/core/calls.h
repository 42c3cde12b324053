/* Works out from a thread's registers which system call it was blocked in. Nothing fails: a
 * thread whose registers prove no call gets no wait. */
#ifndef USTACK_CORE_CALLS_H
#define USTACK_CORE_CALLS_H

#include "target/source.h"

/* Sets the thread's wait, if it has one. `general` is its NT_PRSTATUS register set. `record` is its
 * record in ustack's own note, if there is one. */
void core_read_wait(struct memory_reader *reader, const struct arch *arch, struct span general,
                    struct span record, struct thread *thread);
/* A core without ustack's records is taken to have held every thread. */
bool core_thread_was_held(const struct arch *arch, struct span record);

#endif
