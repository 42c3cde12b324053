/* Prints a snapshot that has been unwound, named and analysed. The snapshot is only read, and
 * the descriptor stays open. */
#ifndef USTACK_OUTPUT_REPORT_H
#define USTACK_OUTPUT_REPORT_H

#include "model/snapshot.h"
#include "output/settings.h"

/* Returns false with errno set if a write failed; a part of the report may be out by then. It
 * blocks for as long as the reader of `fd` does. The format must not be FORMAT_RAW. */
bool report_write(int fd, const struct snapshot *snapshot, const struct report_settings *settings);

#endif
