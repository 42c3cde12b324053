/* Gets ustack its turns on a machine whose CPUs are all taken, as far as it has the right to. */
#ifndef USTACK_CAPTURE_PRIORITY_H
#define USTACK_CAPTURE_PRIORITY_H

/* Asks the scheduler to run the calling thread as soon as it wakes, for as long as it lives. */
void priority_for_tracer(void);
/* Asks for prompt turns but no larger share. A sampler that gets a CPU only when its target gives
 * one up would find it asleep too often. */
void priority_for_profile(void);
/* Raises the priority of this thread and of all that it starts, if the run queues are long. */
void priority_for_dump(void);

#endif
