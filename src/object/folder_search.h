/* Finds a binary by its build-id among files of any name. */
#ifndef USTACK_OBJECT_FOLDER_SEARCH_H
#define USTACK_OBJECT_FOLDER_SEARCH_H

#include "object/open_request.h"

/* The opener lends its own function, so that a search opens nothing that the opener would refuse.
 * It returns a descriptor, or -1. */
typedef int checked_open(const char *path);

/* Looks beside the file's core, then all through the debug folders and the sysroot. The folders are
 * read once for each process. Returns a path that the caller does not own, or NULL. */
const char *folder_search(checked_open *open_file, const struct file_grant *grant,
                          const struct lookup_settings *settings, struct progress *progress);
/* Returns the folder of a file_origin's `core`, which is not 0. The caller frees it. */
char *folder_of_core(const struct lookup_settings *settings, uint32_t core);

#endif
