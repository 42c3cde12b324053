/* The raw report: call chains, modules and build-ids as text. docs/formats.md has its grammar.
 * It leaves out hidden processes and threads, and all that could hold a secret. */
#ifndef USTACK_FORMATS_RAW_H
#define USTACK_FORMATS_RAW_H

#include "base/error.h"
#include "model/snapshot.h"

/* Returns false with errno set if writing failed. */
bool raw_write(int fd, const struct snapshot *snapshot);
/* A report may lie anywhere in a log, so this can read all of the bytes. */
bool raw_recognise(struct span bytes);
/* Adds whatever is intact to `snapshot`. Returns false, and sets `cut_short`, if any part was
 * damaged. The error then names the first bad line. Nothing that is read points into `bytes`. */
bool raw_read(struct span bytes, struct snapshot *snapshot, struct error *error);

#endif
