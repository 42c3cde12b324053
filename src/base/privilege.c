#include "base/privilege.h"

#include <grp.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/system_calls.h"

/* A worker's user is this plus its pid. The range lies above those that systemd, sssd and container
 * runtimes hand out, and below the numbers that some programs take for negative. */
enum { FIRST_WORKER_USER = 0x7f000000 };

static const cap_value_t for_reading_stacks[] = {CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH};
static bool holds_install_capabilities;

static bool has_flag(cap_value_t capability, cap_flag_t flag)
{
    cap_t current = cap_get_proc();
    cap_flag_value_t value = CAP_CLEAR;
    if (current)
        cap_get_flag(current, capability, flag, &value);
    cap_free(current);
    return value == CAP_SET;
}

static _Noreturn void cannot_drop(void)
{
    complain("cannot give up privileges");
    _exit(1);
}

static void keep_only(const cap_value_t *capabilities, size_t count, bool effective)
{
    cap_t wanted = cap_init();
    if (!wanted)
        cannot_drop();
    for (size_t i = 0; i < count; i++) {
        if (!has_flag(capabilities[i], CAP_PERMITTED))
            continue;
        cap_set_flag(wanted, CAP_PERMITTED, 1, &capabilities[i], CAP_SET);
        cap_set_flag(wanted, CAP_EFFECTIVE, 1, &capabilities[i], effective ? CAP_SET : CAP_CLEAR);
    }
    if (cap_set_proc(wanted) != 0)
        cannot_drop();
    cap_free(wanted);
}

void privilege_init(void)
{
    if (!getauxval(AT_SECURE) || getuid() == 0)
        return;
    const uid_t user = getuid();
    const gid_t group = getgid();
    prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0);
    if (setresgid(group, group, group) != 0 || setresuid(user, user, user) != 0)
        cannot_drop();
    keep_only(for_reading_stacks, COUNT_OF(for_reading_stacks), false);
    /* Our memory will hold other users' stacks, so the caller must not be able to dump it. */
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    holds_install_capabilities = true;
}

void privilege_renounce_install(void)
{
    if (holds_install_capabilities)
        keep_only(NULL, 0, false);
    holds_install_capabilities = false;
}

void privilege_raise(void)
{
    /* The main thread never gets the capabilities, because it writes the output. It comes here
     * because it runs jobs itself when no other thread can be started. */
    if (holds_install_capabilities && system_thread_id() != getpid())
        keep_only(for_reading_stacks, COUNT_OF(for_reading_stacks), true);
}

bool privilege_has(cap_value_t capability)
{
    return has_flag(capability, CAP_EFFECTIVE);
}

void privilege_drop_all(void)
{
    /* The user changes only if we have CAP_KILL, which the parent needs to end another user's
     * worker. A user namespace may lack that user; capabilities are dropped in any case. */
    const uid_t own = FIRST_WORKER_USER + (uid_t)getpid();
    if (geteuid() == 0 && privilege_has(CAP_KILL) && setgroups(0, NULL) == 0 &&
        setresgid(own, own, own) == 0)
        (void)!setresuid(own, own, own);
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    keep_only(NULL, 0, false);
    holds_install_capabilities = false;
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}
