/* An output file that gets its name only once it is whole. It has mode 0600, since whatever ustack
 * writes may hold other users' command lines, addresses or memory. Call new_file_deinit() after
 * new_file_open(), whether or not that worked. */
#ifndef USTACK_BASE_NEW_FILE_H
#define USTACK_BASE_NEW_FILE_H

#include <sys/types.h>

#include "base/error.h"

struct new_file {
    int fd;
    int folder;      /* -1 when writing straight to a pipe, a device or standard output */
    char *path;      /* for messages */
    char *name;      /* within `folder` */
    char *temporary; /* the file's name until the commit, if there is no O_TMPFILE */
};

/* "-" is standard output. A link, pipe or device that another user could have put there is
 * refused. */
bool new_file_open(struct new_file *file, const char *path, struct error *error);
/* Gives the file its name, replacing any old one. A `synced` file is on the disk by then. */
bool new_file_commit(struct new_file *file, bool synced, struct error *error);
/* Leaves no trace of a file that was not committed. */
void new_file_deinit(struct new_file *file);
/* Describes errno as a failure to write this file, and returns false. */
bool new_file_failed(const struct new_file *file, struct error *error);

#endif
