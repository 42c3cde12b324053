/* Whole reads and writes on descriptors. Failures leave errno set. */
#ifndef USTACK_BASE_IO_H
#define USTACK_BASE_IO_H

#include "base/bytes.h"
#include "base/clock.h"

bool write_all(int fd, struct span bytes);
bool write_all_at(int fd, struct span bytes, uint64_t offset);
/* Writes to a pipe, socket or terminal whose reader may stall. Fails with ETIMEDOUT at `deadline`,
 * or when the reader has taken nothing for `patience`. */
bool write_all_patiently(int fd, struct span bytes, int64_t patience, struct deadline deadline);
/* Returns false on an error, and also if the file ends first. */
bool read_exactly(int fd, uint8_t *data, size_t size);
/* Appends up to the end of the file. Fails with EFBIG past `limit` bytes, ETIMEDOUT at the
 * deadline. */
bool read_to_end(int fd, struct buffer *out, size_t limit, struct deadline deadline);
/* Maps a regular file privately; empty on failure. */
struct span map_file(int fd);
struct span map_file_of_size(int fd, uint64_t file_size);
void unmap_file(struct span mapping);
/* Closes every descriptor but the two given, and points 0 to 2 at /dev/null. */
void close_all_except(int first, int second);

/* Shows a line of progress on a terminal, or drops it if the write would block. "" erases it. */
void progress_show(const char *text);

#endif
