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

#define HIDEPID_REMEDY                                                                             \
    "run ustack as root, with CAP_SYS_PTRACE, or in the group that the mount's gid= names"

/* Tells whether the process exists although /proc, mounted with hidepid, does not show it. */
bool refusal_is_hidepid(int32_t pid);
/* These two return a sentence that the caller frees. The second gives NULL if the thread has gone.
 */
char *refusal_from_facts(const struct access_facts *facts);
char *refusal_explain(int folder, int32_t tid);

#endif
