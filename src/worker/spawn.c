#include "worker/spawn.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/io.h"
#include "base/pool.h"
#include "base/privilege.h"
#include "object/libdw_open.h"
#include "worker/libraries.h"
#include "worker/remote_opener.h"

#define REAP_TIME (200 * MILLISECOND)
#define REAP_SPIN MILLISECOND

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

static _Noreturn void be_worker(const struct worker_settings *settings, struct progress *progress,
                                int socket, int opener_socket, pid_t parent)
{
    settle_child("ustack-worker", socket, opener_socket < 0 ? socket : opener_socket);
    progress->lacks_library = worker_libraries_load(&settings->unwind) != NULL;
    if (progress->lacks_library)
        _exit(1);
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

static _Noreturn void be_opener(const struct worker_settings *settings, struct progress *progress,
                                int socket, pid_t parent)
{
    settle_child("ustack-opener", socket, socket);
    privilege_renounce_install();
    die_with(parent);
    remote_opener_serve(socket, &settings->lookup, progress);
    _exit(0);
}

bool worker_process_start(struct worker_process *process, const struct worker_settings *settings)
{
    int to_worker[2] = {-1, -1}, to_opener[2] = {-1, -1};
    const pid_t parent = getpid();
    const bool needs_opener =
        !settings->walk_held && (privilege_opens_more() || settings->lookup.debuginfod);
    struct progress *progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    *process = (struct worker_process){.progress = progress == MAP_FAILED ? NULL : progress};
    if (process->progress && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, to_worker) == 0 &&
        (!needs_opener || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, to_opener) == 0)) {
        progress_rest(progress);
        process->pid = fork();
        if (process->pid == 0)
            be_worker(settings, progress, to_worker[1], to_opener[0], parent);
        if (needs_opener && (process->opener_pid = fork()) == 0)
            be_opener(settings, progress, to_opener[1], parent);
    }
    process->socket = to_worker[0];
    close_at_scope_end(&to_worker[1]);
    close_at_scope_end(&to_opener[0]);
    close_at_scope_end(&to_opener[1]);
    return process->pid > 0 && process->opener_pid >= 0 &&
           fcntl(process->socket, F_SETFL, O_NONBLOCK) == 0;
}

void worker_process_kill(struct worker_process *process, struct id_list *dying)
{
    const pid_t pids[] = {process->pid, process->opener_pid};
    for (size_t i = 0; i < COUNT_OF(pids); i++)
        if (pids[i] > 0 && kill(pids[i], SIGKILL) == 0)
            *PUSH(dying->ids, dying->count) = pids[i];
    close_at_scope_end(&process->socket);
    if (process->progress)
        munmap(process->progress, sizeof *process->progress);
    *process = (struct worker_process){.socket = -1};
}

void worker_processes_reap(struct id_list *dying)
{
    const int64_t start = clock_now();
    for (size_t i = 0; i < dying->count; i++) {
        for (int64_t waited; waitpid(dying->ids[i], NULL, WNOHANG) == 0 &&
                             (waited = clock_now() - start) < REAP_TIME;) {
            if (waited < REAP_SPIN)
                sched_yield();
            else
                clock_sleep(100 * MICROSECOND);
        }
    }
    free(dying->ids);
    *dying = (struct id_list){0};
}
