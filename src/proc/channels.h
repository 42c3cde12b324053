/* Finds who holds the pipes, sockets and file locks that threads wait for. */
#ifndef USTACK_PROC_CHANNELS_H
#define USTACK_PROC_CHANNELS_H

#include "proc/proc.h"

/* Returns the pipe or socket behind a descriptor; for anything else, only its device and inode. */
struct channel channel_of_descriptor(int folder, int32_t tid, int32_t descriptor);
/* Adds the inodes whose holders could end this wait. */
void channels_add_wanted(struct table *inodes, const struct wait *wait);
/* Adds to the holder's channels those of the thread's descriptors that have such an inode. Leaves
 * `channels_cut` set unless every descriptor was looked at. */
void channels_list(struct process *holder, int folder, int32_t tid, const struct table *inodes,
                   size_t limit);
/* Tells whether a process that holds `held` could end the wait. */
bool channel_matters_to(const struct channel *held, const struct wait *wait);

#endif
