/* The raw report: call chains, modules and build-ids as text. docs/formats.md has its grammar. */
#ifndef USTACK_FORMATS_RAW_H
#define USTACK_FORMATS_RAW_H

#include "base/error.h"
#include "model/snapshot.h"

/* False with errno set if writing failed. */
bool raw_write(int fd, const struct snapshot *snapshot);
bool raw_recognise(struct span bytes);
/* Adds whatever is intact to `snapshot`. Returns false if any part was damaged. */
bool raw_read(struct span bytes, struct snapshot *snapshot, struct error *error);

#endif
