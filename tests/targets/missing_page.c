/* Spins on a stack with a page above it that can never be brought in, so that a reader of that
 * stack gets stuck. Without the right to userfaultfd it exits with 77. */
#include "target.h"

#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum { PAGE = 4096, STACK = 16 * PAGE };

static void spin(void)
{
    ready();
    for (volatile unsigned turns = 0;; turns++)
        continue;
}

int main(int argc, char **argv)
{
    (void)argv;
    const int faults = (int)syscall(SYS_userfaultfd, 0);
    if (faults < 0 || argc > 1)
        return faults < 0 ? 77 : 0;
    char *stack =
        mmap(NULL, STACK + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(stack, 0, STACK);
    struct uffdio_register all = {
        {(unsigned long)stack, STACK + PAGE}, UFFDIO_REGISTER_MODE_MISSING, 0};
    CHECK(ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
    CHECK(ioctl(faults, UFFDIO_REGISTER, &all) == 0);
    ucontext_t fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK};
    makecontext(&fiber, spin, 0);
    setcontext(&fiber);
    return 1;
}
