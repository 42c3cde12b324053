/* Names a process by its command line, for findings and the overview alike.
 *
 * The text stands as the target gave it, so the caller escapes it. Nothing fails. */
#ifndef USTACK_OUTPUT_PROCESS_WORDS_H
#define USTACK_OUTPUT_PROCESS_WORDS_H

#include "model/snapshot.h"

/* Adds the arguments, joined by spaces, in at most `width` bytes, or nothing if there are none. A
 * longer line loses its program's folder and then its middle, for which "..." stands: a script's
 * name comes early, and a main class and its arguments come after any class path. */
void command_in_words(struct buffer *out, const struct process *process, size_t width);
/* Adds `process 812 "ledger" (/srv/ledger --port 9000)`, and its host if there are several. */
void process_in_words(struct buffer *out, const struct snapshot *snapshot,
                      const struct process *process);

#endif
