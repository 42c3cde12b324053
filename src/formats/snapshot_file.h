/* The snapshot file. It is written in today's format, and read in that of any release.
 * docs/formats.md has its layout. Nothing that is read points into the file's bytes. */
#ifndef USTACK_FORMATS_SNAPSHOT_FILE_H
#define USTACK_FORMATS_SNAPSHOT_FILE_H

#include "base/error.h"
#include "model/snapshot.h"

/* Returns false with errno set if writing failed. */
bool snapshot_file_write(int fd, const struct snapshot *snapshot);
/* Also recognises a snapshot whose start is destroyed, by the records in its first MiB. */
bool snapshot_file_recognise(struct span bytes);
/* Returns the size of the text, such as a login banner, that stands before a snapshot, or 0. */
size_t snapshot_file_banner_size(struct span bytes);
/* Adds whatever is intact to `snapshot`. Returns false, and sets `cut_short`, if any part was
 * damaged or is in a newer format. */
bool snapshot_file_read(struct span bytes, struct snapshot *snapshot, struct error *error);

#endif
