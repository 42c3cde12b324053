#include "object/libdw_open.h"

#include <errno.h>
#include <fcntl.h>

#include <stdarg.h>
#include <stdbool.h>

static bool confined;
static struct libdw_opener *current_opener;

void libdw_open_confine(void)
{
    confined = true;
}

void libdw_open_through(struct libdw_opener *opener)
{
    current_opener = opener;
}

/* These define open() and open64() for the whole process. They get those names from assembler
 * labels, because the C library's headers rename and wrap both functions. */
int interposed_open(const char *path, int flags, ...) __asm__("open");
int interposed_open64(const char *path, int flags, ...) __asm__("open64")
    __attribute__((alias("open")));

int interposed_open(const char *path, int flags, ...)
{
    if (confined || current_opener) {
        errno = EACCES;
        return current_opener ? current_opener->open(current_opener) : -1;
    }
    mode_t mode = 0;
    if ((flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE) {
        va_list arguments;
        va_start(arguments, flags);
        mode = va_arg(arguments, mode_t);
        va_end(arguments);
    }
    return openat(AT_FDCWD, path, flags, mode);
}
