/* The snapshot file. docs/formats.md has its layout. */
#ifndef USTACK_FORMATS_SNAPSHOT_FILE_H
#define USTACK_FORMATS_SNAPSHOT_FILE_H

#include "base/error.h"
#include "model/snapshot.h"

/* False with errno set if writing failed. */
bool snapshot_file_write(int fd, const struct snapshot *snapshot);
bool snapshot_file_recognise(struct span bytes);
/* Returns the size of the text, such as a login banner, that stands before a snapshot, or 0. */
size_t snapshot_file_banner_size(struct span bytes);
/* Adds whatever is intact to `snapshot`. Returns false if any part was damaged. */
bool snapshot_file_read(struct span bytes, struct snapshot *snapshot, struct error *error);

#endif
