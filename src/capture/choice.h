/* Chooses how each thread is captured. Every decision to stop a thread is made in choice.c. */
#ifndef USTACK_CAPTURE_CHOICE_H
#define USTACK_CAPTURE_CHOICE_H

#include "capture/remote.h"

/* Tells whether the options let running threads be sampled. */
bool choice_may_use_perf(const struct capture_options *options);
/* Gives threads that have had their first look what the options ask for. */
void choice_first_pass(struct remote *remote, struct thread *threads, size_t count);
/* Holds all threads of the process together, if the options ask for that. */
void choice_whole_process(struct remote *remote);
/* Reads a running thread by whatever method works without a stop. */
void choice_without_stop(struct remote *remote, struct thread *thread);
/* Notes what this sample showed of each thread, for the choices in the next one. */
void choice_learn(const struct process *process);

/* These two are the functions of the same names in struct source. */
unsigned choice_offers(const struct process *process, const struct thread *thread);
void choice_recapture(struct process *process, struct thread **threads, size_t count);

/* Tells whether the thread is in a state in which it would stop, and nobody else traces it. */
bool choice_can_stop(const struct process *process, const struct thread *thread);
/* The last check before a thread is seized, since it may have moved on after it was chosen. If it
 * is to be stopped `alone` but is now asleep in a fragile call, this peeks at it instead. */
bool choice_still_allows_stop(struct remote *remote, struct thread *thread, bool alone);

#endif
