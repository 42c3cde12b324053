/* What a report has to admit about the way it was made. */
#ifndef USTACK_OUTPUT_ADMISSIONS_H
#define USTACK_OUTPUT_ADMISSIONS_H

#include "model/snapshot.h"

/* Says why a thread was not stopped and how to force that, or returns NULL. */
const char *spared_in_words(const struct thread *thread);
/* Says why the samples make no fair profile, or returns NULL. The caller frees it. */
char *unfairness_in_words(const struct snapshot *snapshot);
/* Complains on standard error of each call that a stop has disturbed. With `only_hidden`, leaves
 * out the threads that the report shows. */
void admit_disturbed_calls(const struct snapshot *snapshot, bool only_hidden);

#endif
