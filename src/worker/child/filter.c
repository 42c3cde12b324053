#include "worker/child/filter.h"

#include <asm/unistd.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/net.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/prctl.h>

#include "base/alloc.h"

#if defined(__x86_64__)
#define OWN_ABI AUDIT_ARCH_X86_64
#elif defined(__i386__)
#define OWN_ABI AUDIT_ARCH_I386
#elif defined(__aarch64__)
#define OWN_ABI AUDIT_ARCH_AARCH64
#else
#define OWN_ABI AUDIT_ARCH_ARM
#endif

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ACCEPT BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS)
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), ACCEPT
/* This tests the lower half of an argument, which is all that the kernel uses of those below. */
#define ALLOW_IF(call, argument, test, value)                                                      \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 4), LOAD(args[argument]),                         \
        BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, 1), ACCEPT, LOAD(nr)

static const struct sock_filter rules[] = {
    /* The same numbers mean other calls in another ABI, such as that of int 0x80. */
    LOAD(arch),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ABI, 1, 0),
    REFUSE,
    LOAD(nr),

    /* Descriptors that it has, and the files in memory that it makes for libdw. Some forms of
     * fcntl() would let it have signals sent to others. */
    ALLOW(__NR_read),
    ALLOW(__NR_write),
    ALLOW(__NR_recvmsg),
    ALLOW(__NR_close),
    ALLOW(__NR_pread64),
    ALLOW(__NR_pwrite64),
    ALLOW(__NR_lseek),
    ALLOW(__NR_ppoll),
    ALLOW(__NR_dup),
    ALLOW(__NR_memfd_create),
    ALLOW_IF(__NR_fcntl, 1, BPF_JEQ, F_GETFD),
#ifdef __NR_poll
    ALLOW(__NR_poll),
#endif
#ifdef __NR_socketcall
    ALLOW_IF(__NR_socketcall, 0, BPF_JEQ, SYS_RECVMSG),
#endif
    /* C libraries make fstat() of any of these. */
    ALLOW(__NR_fstat),
    ALLOW_IF(__NR_statx, 2, BPF_JSET, AT_EMPTY_PATH),

    /* Memory. qsort() asks how much the machine has. */
    ALLOW(__NR_brk),
    ALLOW(__NR_munmap),
    ALLOW(__NR_mremap),
    ALLOW(__NR_mprotect),
    ALLOW(__NR_madvise),
    ALLOW(__NR_sysinfo),
    ALLOW_IF(__NR_prlimit64, 0, BPF_JEQ, 0),

    /* Threads. clone3() is left out, because a filter cannot see its flags. */
    ALLOW_IF(__NR_clone, 0, BPF_JSET, CLONE_THREAD),
    ALLOW_IF(__NR_sched_setaffinity, 0, BPF_JEQ, 0),
    ALLOW(__NR_sched_getaffinity),
    ALLOW(__NR_sched_yield),
    ALLOW(__NR_getcpu),
    ALLOW(__NR_futex),
    ALLOW(__NR_set_robust_list),
    ALLOW(__NR_rseq),
    ALLOW(__NR_getpid),
    ALLOW(__NR_gettid),
    ALLOW(__NR_rt_sigaction),
    ALLOW(__NR_rt_sigprocmask),
    ALLOW(__NR_rt_sigreturn),
    ALLOW(__NR_sigaltstack),
    ALLOW(__NR_restart_syscall),
    ALLOW(__NR_exit),
    ALLOW(__NR_exit_group),

#ifdef __NR_mmap2 /* The 32-bit ABIs have second forms, for large files and for late dates. */
    ALLOW(__NR_mmap2),
    ALLOW(__NR__llseek),
    ALLOW(__NR_fstat64),
    ALLOW_IF(__NR_fstatat64, 3, BPF_JSET, AT_EMPTY_PATH),
    ALLOW_IF(__NR_fcntl64, 1, BPF_JEQ, F_GETFD),
    ALLOW(__NR_ugetrlimit),
    ALLOW(__NR_ppoll_time64),
    ALLOW(__NR_futex_time64),
    ALLOW(__NR_clock_gettime64),
    ALLOW(__NR_clock_nanosleep_time64),
#else
    ALLOW(__NR_mmap),
    ALLOW_IF(__NR_newfstatat, 3, BPF_JSET, AT_EMPTY_PATH),
#endif

    /* Clocks. */
    ALLOW(__NR_clock_gettime),
    ALLOW(__NR_clock_nanosleep),
    ALLOW(__NR_nanosleep),

#ifdef __SANITIZE_ADDRESS__
    /* A sanitizer has to write its report, for which it reads our own program and mappings. */
    ALLOW(__NR_openat),
    ALLOW(__NR_readlinkat),
#ifdef __NR_open
    ALLOW(__NR_open),
    ALLOW(__NR_readlink),
#endif
#endif
    REFUSE,
};

void filter_install(void)
{
    const struct sock_fprog program = {COUNT_OF(rules), (struct sock_filter *)rules};
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program, 0, 0);
}
