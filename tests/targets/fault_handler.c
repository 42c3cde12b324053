/* usage: fault_handler private|shared|minor|copied
 * Registers memory with userfaultfd, and serves its faults from a thread of its own. Only the first
 * page has been brought in. A global and a thread-local variable point at the second. Without the
 * right to userfaultfd it exits with 77. */
#include "target.h"

#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

enum { PAGE = 4096, SIZE = 64 * PAGE };

int *lazy;
static int faults;

static void *serve(void *unused)
{
    for (struct uffd_msg fault; read(faults, &fault, sizeof fault) > 0;)
        puts("fault");
    return unused;
}

int main(int count, char **arguments)
{
    faults = (int)syscall(SYS_userfaultfd, 0);
    if (faults < 0 || count < 2)
        return faults < 0 ? 77 : 0;
    setlinebuf(stdout);
    const char kind = arguments[1][0];
    const int file = kind == 'p' ? -1 : memfd_create("lazy", 0);
    CHECK(file < 0 || ftruncate(file, SIZE) == 0);
    /* A minor fault is one on a page that the file has, but that is not mapped yet. */
    CHECK(kind != 'm' || pwrite(file, "x", 1, SIZE - 1) == 1);
    const int flags = kind == 'p'   ? MAP_PRIVATE | MAP_ANONYMOUS
                      : kind == 'c' ? MAP_PRIVATE
                                    : MAP_SHARED;
    lazy = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, flags, file, 0);
    lazy[0] = 4321;
    struct uffdio_register range = {{(unsigned long)lazy, SIZE},
                                    kind == 'm' ? UFFDIO_REGISTER_MODE_MINOR
                                                : UFFDIO_REGISTER_MODE_MISSING,
                                    0};
    CHECK(ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
    CHECK(ioctl(faults, UFFDIO_REGISTER, &range) == 0);
    start_worker(serve);
    ready();
    pause();
    return 0;
}
