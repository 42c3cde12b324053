/* Linux often starts a thread on its creator's CPU though another is idle, and then takes
 * milliseconds to move one of the two. These let a new thread move by itself, which is all that a
 * worker's seccomp filter allows. Failure costs only time, so none is reported. */
#ifndef USTACK_BASE_CPU_MOVE_H
#define USTACK_BASE_CPU_MOVE_H

/* Call this once, before installing a seccomp filter. Without it the others do nothing. */
void cpu_move_prepare(void);
/* Returns the CPU that the caller runs on, or -1 if threads are not to be moved. */
int cpu_move_origin(void);
/* Moves the calling thread to another of its CPUs if it is on this one, and does not pin it. */
void cpu_move_away_from(int cpu);

#endif
