/* Whole reads and writes on descriptors, which stay the caller's. They go on after a short
 * transfer or a signal, and return false with errno set on failure. Those that take no deadline
 * can block for as long as the other end likes. */
#ifndef USTACK_BASE_IO_H
#define USTACK_BASE_IO_H

#include "base/bytes.h"
#include "base/clock.h"

bool write_all(int fd, struct span bytes);
bool write_all_at(int fd, struct span bytes, uint64_t offset);
/* Writes to a pipe, socket or terminal whose reader may stall. Fails with ETIMEDOUT at `deadline`,
 * or when the reader has taken nothing for `patience`. */
bool write_all_patiently(int fd, struct span bytes, int64_t patience, struct deadline deadline);
/* Also returns false if the file ends first, and then leaves errno as it was. */
bool read_exactly(int fd, uint8_t *data, size_t size);
/* Appends up to the end of the file. Fails with EFBIG past `limit` bytes, ETIMEDOUT at the
 * deadline. */
bool read_to_end(int fd, struct buffer *out, size_t limit, struct deadline deadline);
/* Maps a regular file privately, until unmap_file(). The span is empty on failure, and for an
 * empty file. Reading it raises SIGBUS if the file has shrunk meanwhile. */
struct span map_file(int fd);
/* Does the same without asking the file system for the size. */
struct span map_file_of_size(int fd, uint64_t file_size);
void unmap_file(struct span mapping);
/* Closes every descriptor but this one, which must be above 2, and points 0 to 2 at /dev/null. */
void close_all_except(int kept);

/* Shows a line of progress on a terminal, or drops it if the write would block. "" erases it. */
void progress_show(const char *text);

#endif
