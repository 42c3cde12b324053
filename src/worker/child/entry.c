#include "worker/protocol/entry.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/io.h"
#include "base/pool.h"
#include "base/privilege.h"
#include "object/libdw_open.h"
#include "worker/child/remote_opener.h"
#include "worker/child/serve.h"

/* A child must not keep our output open, or its reader would wait for a worker that is stuck. */
static void settle_child(const char *name, int first, int second)
{
    static const int from_terminal[] = {SIGINT, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU};
    prctl(PR_SET_NAME, name);
    close_all_except(first, second);
    for (size_t i = 0; i < COUNT_OF(from_terminal); i++)
        signal(from_terminal[i], SIG_IGN);
    signal(SIGTERM, SIG_DFL);
    signal(SIGCHLD, SIG_DFL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}

/* Call this after dropping privileges, since a change of user clears the parent-death signal. */
static void die_with(pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(0);
}

_Noreturn void be_worker(const struct worker_settings *settings, struct progress *progress,
                         int socket, int opener_socket, pid_t parent)
{
    settle_child("ustack-worker", socket, opener_socket < 0 ? socket : opener_socket);
    /* A hostile file can ask for any amount of memory. The target must not be the one to pay. */
    budget_limit_worker(budget_is_tight() ? 1 : cpu_count());
    if (settings->walk_held)
        privilege_renounce_install();
    else
        privilege_drop_all(opener_socket >= 0);
    die_with(parent);
    if (opener_socket >= 0 || !settings->lookup.debuginfod)
        libdw_open_confine();
    struct remote_opener opener;
    remote_opener_init(&opener, opener_socket, &settings->lookup, progress);
    worker_serve(socket, settings, &opener.opener, progress);
    _exit(0);
}

_Noreturn void be_opener(const struct worker_settings *settings, struct progress *progress,
                         int socket, pid_t parent)
{
    settle_child("ustack-opener", socket, socket);
    privilege_renounce_install();
    die_with(parent);
    remote_opener_serve(socket, &settings->lookup, progress);
    _exit(0);
}
