/* usage: without process_vm_readv|ptrace|perf ERRNO|kill COMMAND...
 * Runs the command with that call filtered. */
#include "target.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/syscall.h>

int main(int count, char **words)
{
    CHECK(count > 3);
    const unsigned call = strcmp(words[1], "ptrace") == 0 ? SYS_ptrace
                          : strcmp(words[1], "perf") == 0 ? SYS_perf_event_open
                                                          : SYS_process_vm_readv;
    const unsigned action = strcmp(words[2], "kill") == 0
                                ? SECCOMP_RET_KILL_PROCESS
                                : SECCOMP_RET_ERRNO | (unsigned)strtoul(words[2], NULL, 10);
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter, 0, 0) == 0);
    execvp(words[3], words + 3);
    return 127;
}
