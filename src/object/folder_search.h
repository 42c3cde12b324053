/* Finds a binary by its build-id among files of any name. */
#ifndef USTACK_OBJECT_FOLDER_SEARCH_H
#define USTACK_OBJECT_FOLDER_SEARCH_H

#include "object/opener.h"

/* Looks beside the cores, then all through the debug folders and the sysroot. The folders are read
 * once for each process. Returns a path that the caller does not own, or NULL. */
const char *folder_search(const struct build_id *id, const struct lookup_settings *settings,
                          struct progress *progress);

#endif
