/* What a report has to admit about the way it was made: threads that were not stopped, calls
 * that a stop disturbed, and samples that were missed. No text here comes from a target. */
#ifndef USTACK_OUTPUT_ADMISSIONS_H
#define USTACK_OUTPUT_ADMISSIONS_H

#include "model/snapshot.h"

/* Returns a constant that says why a thread was not stopped, or NULL if it was, or if its stack
 * is whole anyway. */
const char *spared_in_words(const struct thread *thread);
/* Says why the samples make no fair profile, or returns NULL. The caller frees it. */
char *unfairness_in_words(const struct snapshot *snapshot);
/* Complains on standard error of each call that a stop has disturbed. With `only_hidden`, leaves
 * out the threads that the report shows. */
void admit_disturbed_calls(const struct snapshot *snapshot, bool only_hidden);

#endif
