#include "proc/refusal.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/privilege.h"

#define REMEDY "run ustack as root or with CAP_SYS_PTRACE"

static bool all_equal(const uint32_t ids[3], uint32_t id)
{
    return ids[0] == id && ids[1] == id && ids[2] == id;
}

bool refusal_is_hidepid(int32_t pid)
{
    /* Anyone may ask for a process's group. It is asked twice, in case the process just came or
     * went. */
    if (getpgid(pid) < 0)
        return false;
    AUTO_CLOSE const int folder = proc_open_threads(pid);
    struct proc_stat stat;
    return (folder < 0 || !proc_read_stat(folder, pid, &stat)) &&
           (errno == ENOENT || errno == EPERM) && getpgid(pid) >= 0 &&
           access("/proc/self", F_OK) == 0;
}

char *refusal_from_facts(const struct access_facts *facts)
{
    const struct proc_status *target = &facts->target;
    if (facts->yama_scope >= 3)
        return text_copy("Yama's ptrace_scope is 3, which forbids all tracing until the next boot");
    if (facts->has_ptrace_capability)
        return text_copy(
            "a security module, a seccomp filter or a user namespace's border forbids it despite "
            "CAP_SYS_PTRACE; look in the audit log, or run ustack on the host");
    const bool same_ids =
        all_equal(target->uids, facts->our_uid) && all_equal(target->gids, facts->our_gid);
    const bool has_more = target->permitted_capabilities & ~facts->our_capabilities;
    if (facts->our_uid == 0 && (!same_ids || has_more || !facts->dumpable))
        return text_copy("ustack runs as root but has no CAP_SYS_PTRACE; grant it, for a container "
                         "with --cap-add SYS_PTRACE");
    if (target->uids[0] != facts->our_uid)
        return text_format("it belongs to another user (uid %u); run ustack as that user, as root "
                           "or with CAP_SYS_PTRACE",
                           target->uids[0]);
    if (!same_ids)
        return text_copy(
            "it runs with another user's or group's rights (setuid or setgid); " REMEDY);
    if (!facts->dumpable)
        return text_copy(
            "it is not dumpable (it called PR_SET_DUMPABLE or changed its ids); " REMEDY);
    if (has_more)
        return text_copy("it has capabilities that ustack lacks; " REMEDY);
    if (facts->yama_scope == 2)
        return text_copy(
            "Yama's ptrace_scope is 2, which keeps tracing for administrators; " REMEDY);
    if (facts->yama_scope == 1)
        return text_copy(
            "Yama's ptrace_scope is 1, which lets you trace only your descendants; " REMEDY
            ", have the program call PR_SET_PTRACER, or set kernel.yama.ptrace_scope to 0");
    return text_copy(
        "a security module, a seccomp filter or a user namespace's border forbids it; " REMEDY);
}

char *refusal_explain(int folder, int32_t tid)
{
    struct access_facts facts = {.our_uid = geteuid(),
                                 .our_gid = getegid(),
                                 .has_ptrace_capability = privilege_has(CAP_SYS_PTRACE)};
    if (!proc_read_status(folder, tid, &facts.target))
        return NULL;
    struct proc_status own;
    if (proc_read_own_status(&own))
        facts.our_capabilities = own.permitted_capabilities;
    char scope[16];
    if (proc_read((struct proc_path){AT_FDCWD, YAMA_SCOPE_PATH}, scope, sizeof scope))
        facts.yama_scope = (int)strtol(scope, NULL, 10);
    /* The kernel hands the /proc files of a process that is not dumpable to root. */
    struct stat file;
    facts.dumpable = !proc_stat_target(proc_path(folder, tid, "mem"), &file) ||
                     file.st_uid == facts.target.uids[1];
    return refusal_from_facts(&facts);
}
