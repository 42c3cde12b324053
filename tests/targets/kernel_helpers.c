/* usage: kernel_helpers uring|kvm|probe. Has the kernel add a helper thread, or runs a vCPU.
 * "probe" only tells by its status whether io_uring can be used. */
#include "target.h"

#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/kvm.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#ifdef __x86_64__
static FRAME void run_guest(void)
{
    const int machine = ioctl(open("/dev/kvm", O_RDWR), KVM_CREATE_VM, 0);
    unsigned char *memory =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    /* The CPU starts 16 bytes below 4 GiB, where it finds a jump to itself. */
    memory[0xff0] = 0xeb;
    memory[0xff1] = 0xfe;
    const struct kvm_userspace_memory_region region = {0, 0, 0xfffff000, 4096,
                                                       (unsigned long)memory};
    CHECK(ioctl(machine, KVM_SET_USER_MEMORY_REGION, &region) == 0);
    const int cpu = ioctl(machine, KVM_CREATE_VCPU, 0);
    CHECK(cpu >= 0);
    for (ready();;)
        CHECK(ioctl(cpu, KVM_RUN, 0) == 0 || errno == EINTR);
}
#endif

int main(int count, char **words)
{
    CHECK(count == 2 && words[1]);
#ifdef __x86_64__
    if (strcmp(words[1], "kvm") == 0)
        CALL(run_guest());
#endif
    struct io_uring_params settings = {.flags = IORING_SETUP_SQPOLL, .sq_thread_idle = 1};
    CHECK(syscall(SYS_io_uring_setup, 4, &settings) >= 0);
    if (strcmp(words[1], "probe") == 0)
        return 0;
    PARK();
}
