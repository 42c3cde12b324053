/* Fetches a file by build-id with libdebuginfod, which is optional and loaded only when a fetch
 * needs it. That happens in a child without capabilities, and may take as long as the server likes.
 */
#ifndef USTACK_OBJECT_DEBUGINFOD_H
#define USTACK_OBJECT_DEBUGINFOD_H

#include "object/open_request.h"

/* Gives the path of the cached copy. Fails with errno ELIBACC if the library is not installed. */
bool debuginfod_fetch(const struct build_id *id, bool debug, struct progress *progress,
                      char path[PATH_MAX]);

#endif
