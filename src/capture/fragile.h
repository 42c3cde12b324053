/* Which system calls a ptrace stop can harm. Those are the fragile calls. */
#ifndef USTACK_CAPTURE_FRAGILE_H
#define USTACK_CAPTURE_FRAGILE_H

#include "model/wait.h"

/* Tells whether a stop could make the call fail or return short. */
bool wait_is_fragile(const struct wait *wait);
/* Tells from wchan alone that a thread is in no fragile call. This serves where its syscall file is
 * closed to us, as it is with CAP_SYS_PTRACE alone. */
bool wchan_is_safe(int folder, int32_t tid);

#endif
