/* usage: one_file_fs FILE FOLDER [OFFSET]. Serves FILE as FOLDER/target through FUSE, and never
 * answers a read that starts beyond OFFSET. */
#include "target.h"

#define FUSE_USE_VERSION 31
#include <fuse3/fuse.h>

static int backing;
static off_t stall_beyond = INT64_MAX;

static int get_attributes(const char *path, struct stat *status, struct fuse_file_info *file)
{
    (void)file;
    if (strcmp(path, "/target") == 0)
        return fstat(backing, status);
    *status = (struct stat){.st_mode = S_IFDIR | 0755, .st_nlink = 2};
    return strcmp(path, "/") == 0 ? 0 : -ENOENT;
}

static int read_bytes(const char *path, char *out, size_t size, off_t offset,
                      struct fuse_file_info *file)
{
    (void)path, (void)file;
    if (offset > stall_beyond)
        pause();
    return (int)pread(backing, out, size, offset);
}

int main(int count, char **words)
{
    static const struct fuse_operations operations = {.getattr = get_attributes,
                                                      .read = read_bytes};
    CHECK(count >= 3 && (backing = open(words[1], O_RDONLY)) >= 0);
    if (count > 3)
        stall_beyond = strtol(words[3], NULL, 10);
    char *options[] = {words[0], "-f", "-s", "-oattr_timeout=0,entry_timeout=0", words[2], NULL};
    return fuse_main(5, options, &operations, NULL);
}
