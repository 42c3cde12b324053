/* A nameless file for data that is too large for memory, on a disk that the user did not name. */
#ifndef USTACK_BASE_SPARE_FILE_H
#define USTACK_BASE_SPARE_FILE_H

#include <stdint.h>

/* Such a file must leave this much of its disk to others. */
enum { SPARE_DISK = 64 << 20 };

/* Returns a descriptor for reading and writing, which the caller closes, or -1 with errno set. */
int spare_file_open(const char *folder);
/* Returns the free bytes on any file's disk, or UINT64_MAX if that is not known. The blocks kept
 * for root do not count, since they let a machine with a full disk go on working. */
uint64_t disk_room(int fd);

#endif
