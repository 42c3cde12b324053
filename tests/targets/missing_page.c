/* usage: missing_page [FILE]
 * Spins on a stack with a page above it that has never been brought in. That page is the end of
 * FILE, or else waits for a userfaultfd handler that does not exist. Without the right to
 * userfaultfd it exits with 77. */
#include "target.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum { PAGE = 4096, STACK = 16 * PAGE };

static void spin(void)
{
    ready();
    for (volatile unsigned turns = 0;; turns++)
        continue;
}

static void await_handler(char *stack)
{
    const int faults = (int)syscall(SYS_userfaultfd, 0);
    if (faults < 0)
        exit(77);
    struct uffdio_register all = {
        {(unsigned long)stack, STACK + PAGE}, UFFDIO_REGISTER_MODE_MISSING, 0};
    CHECK(ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
    CHECK(ioctl(faults, UFFDIO_REGISTER, &all) == 0);
}

int main(int argc, char **argv)
{
    const int file = argc > 1 ? open(argv[1], O_RDONLY) : -1;
    char *stack = mmap(NULL, STACK + PAGE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | (argc > 1 ? 0 : MAP_ANONYMOUS), file, 0);
    /* Reading ahead would bring in the last page too. */
    CHECK(stack != MAP_FAILED && madvise(stack, STACK + PAGE, MADV_RANDOM) == 0);
    memset(stack, 0, STACK);
    if (argc == 1)
        await_handler(stack);
    ucontext_t fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK};
    makecontext(&fiber, spin, 0);
    setcontext(&fiber);
    return 1;
}
