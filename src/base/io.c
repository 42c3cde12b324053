#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/budget.h"

static bool wait_for(int fd, short events, struct deadline deadline)
{
    struct pollfd request = {.fd = fd, .events = events};
    int ready;
    do
        ready = poll(&request, 1, deadline_milliseconds(deadline));
    while (ready < 0 && errno == EINTR);
    if (ready == 0)
        errno = ETIMEDOUT;
    return ready > 0;
}

bool write_all(int fd, struct span bytes)
{
    while (bytes.size) {
        const ssize_t written = write(fd, bytes.data, bytes.size);
        if (written >= 0)
            bytes = span_from(bytes, (size_t)written);
        else if (errno != EINTR && !(errno == EAGAIN && wait_for(fd, POLLOUT, NO_DEADLINE)))
            return false;
    }
    return true;
}

bool write_all_at(int fd, struct span bytes, uint64_t offset)
{
    while (bytes.size) {
        const ssize_t written = pwrite(fd, bytes.data, bytes.size, (off_t)offset);
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0) {
            bytes = span_from(bytes, (size_t)written);
            offset += (size_t)written;
        }
    }
    return true;
}

/* Opens a file description of our own, since setting O_NONBLOCK on a shared one would affect its
 * other users. */
static int reopen_nonblocking(int fd)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return openat(AT_FDCWD, path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

bool write_all_patiently(int fd, struct span bytes, int64_t patience, struct deadline deadline)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || S_ISREG(status.st_mode) || S_ISBLK(status.st_mode))
        return write_all(fd, bytes);
    AUTO_CLOSE const int own = S_ISSOCK(status.st_mode) ? -1 : reopen_nonblocking(fd);
    while (bytes.size) {
        if (!wait_for(fd, POLLOUT, deadline_earlier(deadline, deadline_after(patience))))
            return false;
        ssize_t written;
        if (S_ISSOCK(status.st_mode))
            written = send(fd, bytes.data, bytes.size, MSG_DONTWAIT | MSG_NOSIGNAL);
        else if (own >= 0)
            written = write(own, bytes.data, bytes.size);
        else /* A writable pipe takes this much without blocking. */
            written = write(fd, bytes.data, min_size(PIPE_BUF, bytes.size));
        if (written >= 0)
            bytes = span_from(bytes, (size_t)written);
        else if (errno != EINTR && errno != EAGAIN)
            return false;
    }
    return true;
}

bool read_exactly(int fd, uint8_t *data, size_t size)
{
    while (size) {
        const ssize_t got = read(fd, data, size);
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        if (got > 0) {
            data += got;
            size -= (size_t)got;
        }
    }
    return true;
}

bool read_to_end(int fd, struct buffer *out, size_t limit, struct deadline deadline)
{
    uint8_t chunk[1 << 16];
    for (;;) {
        if (!wait_for(fd, POLLIN, deadline))
            return false;
        const ssize_t got = read(fd, chunk, sizeof chunk);
        if (got == 0)
            return true;
        if (got > 0 && out->size + (size_t)got > limit)
            break;
        if (got > 0)
            buffer_add(out, chunk, (size_t)got);
        else if (errno != EINTR && errno != EAGAIN)
            return false;
    }
    errno = EFBIG;
    return false;
}

struct span map_file(int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size <= 0)
        return (struct span){0};
    return map_file_of_size(fd, (uint64_t)status.st_size);
}

struct span map_file_of_size(int fd, uint64_t file_size)
{
    const size_t size = min_size(file_size, SIZE_MAX);
    budget_note_mapped((int64_t)size);
    /* The mapping is writable because libelf edits section headers in place. */
    const uint8_t *data =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
    if (data != MAP_FAILED)
        return (struct span){data, size};
    budget_note_mapped(-(int64_t)size);
    return (struct span){0};
}

void unmap_file(struct span mapping)
{
    if (mapping.data)
        munmap((uint8_t *)mapping.data, mapping.size);
    budget_note_mapped(-(int64_t)mapping.size);
}

static void close_between(unsigned first, unsigned last)
{
    if (first > last || syscall(__NR_close_range, first, last, 0) == 0)
        return;
    const uint64_t limit = min_u64((uint64_t)sysconf(_SC_OPEN_MAX), 1 << 16);
    for (unsigned fd = first; fd <= last && fd < limit; fd++)
        close((int)fd);
}

void close_all_except(int kept)
{
    close_between(0, (unsigned)kept - 1);
    close_between((unsigned)kept + 1, INT_MAX);
    /* An empty chroot has no /dev/null; any descriptor that refuses writes will do. */
    if (openat(AT_FDCWD, "/dev/null", O_RDWR) == 0 || openat(AT_FDCWD, "/", O_PATH) == 0) {
        dup2(0, 1);
        dup2(0, 2);
    }
}

void progress_show(const char *text)
{
    /* A background job that writes to its terminal may be stopped for it. */
    if (!isatty(STDERR_FILENO) || tcgetpgrp(STDERR_FILENO) != getpgrp())
        return;
    AUTO_CLOSE const int terminal = reopen_nonblocking(STDERR_FILENO);
    if (terminal >= 0)
        dprintf(terminal, "\r%s\033[K", text);
}
