/* usage: sandboxed poll|sleep|futex|loop|spin [unfiltered]
 * Waits with a timeout, or works, under a filter that kills on restart_syscall. */
#include "target.h"

#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stddef.h>
#include <sys/syscall.h>

static FRAME void work(long rounds)
{
    for (volatile long i = 0; i != rounds; i++)
        continue;
}

static FRAME void wait_in(const char *call)
{
    static int word;
    const struct timespec hour = {3600, 0};
    ready();
    while (strcmp(call, "loop") == 0) {
        work(200000);
        poll(NULL, 0, 1);
    }
    while (strcmp(call, "spin") == 0)
        work(200000);
    if (strcmp(call, "poll") == 0)
        CALL(poll(NULL, 0, 3600 * 1000));
    else if (strcmp(call, "sleep") == 0)
        CALL(nanosleep(&hour, NULL));
    else
        CALL(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &hour));
}

int main(int argc, char **argv)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_restart_syscall, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    CHECK(argc >= 2 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(argc > 2 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    CALL(wait_in(argv[1]));
}
