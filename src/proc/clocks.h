/* Finds how far the clocks of a process's time namespace are from ours.
 *
 * It owns nothing. Any read may get stuck, as in proc/proc.h. Offsets that cannot be told are
 * returned as unknown. */
#ifndef USTACK_PROC_CLOCKS_H
#define USTACK_PROC_CLOCKS_H

#include "model/snapshot.h"

/* `folder` is /proc/PID/task, and `tid` a thread that has not exited. */
struct clock_offsets proc_read_clock_offsets(int folder, int32_t tid);

#endif
