/* Finds who holds the pipes, sockets and file locks that threads wait for. It reads only /proc,
 * and a descriptor that cannot be read counts as no channel. */
#ifndef USTACK_PROC_CHANNELS_H
#define USTACK_PROC_CHANNELS_H

#include "proc/proc.h"

/* These return the pipe or socket; for anything else, only its device and inode. */
struct channel channel_of_file(const struct stat *status);
struct channel channel_of_descriptor(int folder, int32_t tid, int32_t descriptor);
/* Returns `file` as the lock that is held through this descriptor, an exclusive one if there is
 * one, or unchanged if there is none. */
struct channel channel_strongest_lock(int32_t pid, int folder, int32_t tid, int32_t descriptor,
                                      struct channel file);
/* Adds the inodes whose holders could end this wait. */
void channels_add_wanted(struct table *inodes, const struct wait *wait);
/* Does that for every task's wait. */
void channels_add_wanted_by_tasks(struct table *inodes, const struct snapshot *snapshot);
/* Adds to the holder's channels those of the thread's descriptors that have such an inode. Leaves
 * `channels_cut` set unless every descriptor was looked at. */
void channels_list(struct process *holder, int folder, int32_t tid, const struct table *inodes,
                   size_t limit);
/* Tells whether a process that holds `held` could end the wait. */
bool channel_matters_to(const struct channel *held, const struct wait *wait);

#endif
