/* Linux often starts a thread on its creator's CPU though another is idle, and then takes
 * milliseconds to move one of the two. These let a new thread move by itself, which is all that a
 * worker's seccomp filter allows. Failure costs only time, so none is reported. */
#ifndef USTACK_BASE_PLACEMENT_H
#define USTACK_BASE_PLACEMENT_H

/* Call this once, before installing a seccomp filter. Without it the others do nothing. */
void placement_prepare(void);
/* Returns the CPU that the caller runs on, or -1 if threads are not to be moved. */
int placement_cpu(void);
/* Moves the calling thread to another of its CPUs if it is on this one, and does not pin it. */
void placement_leave(int cpu);

#endif
