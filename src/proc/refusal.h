/* Names the one reason why the kernel refuses access to a process, and the remedy. */
#ifndef USTACK_PROC_REFUSAL_H
#define USTACK_PROC_REFUSAL_H

#include "proc/proc.h"

#define YAMA_SCOPE_PATH "/proc/sys/kernel/yama/ptrace_scope"

/* What the kernel's check depends on. */
struct access_facts {
    uint32_t our_uid, our_gid;
    bool has_ptrace_capability;
    uint64_t our_capabilities;
    int yama_scope; /* 0 without Yama */
    bool dumpable;
    struct proc_status target;
};

char *refusal_from_facts(const struct access_facts *facts);
char *refusal_explain(int task, int32_t tid);

#endif
