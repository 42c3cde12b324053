/* Chooses how each thread is captured. */
#ifndef USTACK_CAPTURE_CHOICE_H
#define USTACK_CAPTURE_CHOICE_H

#include "capture/remote.h"

/* Tells whether the options let running threads be sampled. */
bool choice_may_use_perf(const struct capture_options *options);
/* Gives threads that have had their first look what the options ask for. */
void choice_first_pass(struct remote *remote, struct thread *threads, size_t count);
/* Holds all threads of the process together, if the options ask for that. */
void choice_whole_process(struct remote *remote);
/* Notes what this sample showed of each thread, for the choices in the next one. */
void choice_learn(const struct process *process);

/* These two are the functions of the same names in struct source. */
unsigned choice_offers(const struct process *process, const struct thread *thread);
void choice_recapture(struct process *process, struct thread **threads, size_t count);

#endif
