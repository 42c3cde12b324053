#include "worker/protocol/entry.h"

#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/cpu_move.h"
#include "base/io.h"
#include "base/pool.h"
#include "base/privilege.h"
#include "object/libdw_open.h"
#include "worker/child/filter.h"
#include "worker/child/opener_server.h"
#include "worker/child/serve.h"
#include "worker/protocol/descriptors.h"
#include "worker/protocol/libraries.h"

/* What the starter holds while it starts one worker and its opener. */
struct start {
    const struct worker_settings *settings;
    struct progress_pages pages;
    int socket;
    pid_t parent, starter;
    uint32_t slot;
    int to_parent[SOCKETS_PER_WORKER];
    int worker_end, opener_end; /* of the socket between the two */
};

/* Call this after dropping privileges, since a change of user clears the parent-death signal. */
static void die_with_parent(const struct start *start)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const pid_t parent = getppid();
    if (parent != start->parent && parent != start->starter)
        _exit(0);
}

/* Gives up what belongs to the starter, to the other child of the pair, and to other workers. */
static struct progress *leave_starter(const struct start *start, const char *name,
                                      int unused_to_parent, int unused_end)
{
    prctl(PR_SET_NAME, name);
    close(start->socket);
    close(unused_to_parent);
    close(unused_end);
    const struct progress_pages pages = start->pages;
    munmap(pages.start, start->slot * pages.page_size);
    munmap(progress_of_slot(pages, start->slot + 1),
           (MOST_WORKERS - start->slot - 1) * pages.page_size);
    return progress_of_slot(pages, start->slot);
}

static _Noreturn void be_worker(const struct start *start)
{
    struct progress *progress = leave_starter(
        start, "ustack-worker", start->to_parent[SOCKET_FOR_GRANTS], start->opener_end);
    if (libraries_load_for_worker(&start->settings->unwind))
        _exit(1);
    /* A hostile file can ask for any amount of memory. The target must not be the one to pay. */
    budget_limit_worker(budget_is_tight() ? 1 : cpu_count());
    libdw_open_confine();
    cpu_move_prepare();
    const bool traces = start->settings->walk_held;
    if (!traces)
        privilege_drop_all();
    die_with_parent(start);
    if (!traces)
        filter_install();
    worker_serve(start->to_parent[SOCKET_FOR_JOBS], start->worker_end, start->settings, progress);
    _exit(0);
}

static _Noreturn void be_opener(const struct start *start)
{
    struct progress *progress =
        leave_starter(start, "ustack-opener", start->to_parent[SOCKET_FOR_JOBS], start->worker_end);
    die_with_parent(start);
    opener_serve(start->opener_end, start->to_parent[SOCKET_FOR_GRANTS], &start->settings->lookup,
                 progress);
    _exit(0);
}

/* This is fork(), but the copy is a child of our parent; except under gVisor, which ignores the
 * flag. The starter has one thread, so there is no lock that the C library would have to take care
 * of. */
static pid_t start_sibling(const struct start *start, void (*run)(const struct start *start))
{
    const pid_t pid = (pid_t)syscall(SYS_clone, CLONE_PARENT | SIGCHLD, NULL, NULL, NULL, NULL);
    if (pid == 0)
        run(start);
    return pid;
}

static struct started start_pair(struct start *start)
{
    struct started started = {start->slot, -1, -1};
    int ends[2];
    if (start->to_parent[SOCKETS_PER_WORKER - 1] < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return started;
    start->worker_end = ends[0];
    start->opener_end = ends[1];
    started.worker = start_sibling(start, be_worker);
    started.opener = start_sibling(start, be_opener);
    close(ends[0]);
    close(ends[1]);
    return started;
}

_Noreturn void be_starter(const struct worker_settings *settings, struct progress_pages pages,
                          int socket, pid_t parent)
{
    static const int from_terminal[] = {SIGINT, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU};
    prctl(PR_SET_NAME, "ustack-starter");
    /* A child must not keep our output open, or its reader would wait for one that is stuck. */
    close_all_except(socket);
    for (size_t i = 0; i < COUNT_OF(from_terminal); i++)
        signal(from_terminal[i], SIG_IGN);
    signal(SIGTERM, SIG_DFL);
    signal(SIGCHLD, SIG_DFL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    privilege_renounce_install();

    struct start start = {.settings = settings,
                          .pages = pages,
                          .socket = socket,
                          .parent = parent,
                          .starter = getpid()};
    die_with_parent(&start);
    for (bool is_first = true;
         descriptors_receive(socket, (uint8_t *)&start.slot, sizeof start.slot, start.to_parent,
                             SOCKETS_PER_WORKER);
         is_first = false) {
        /* Most dumps need one worker, and forks and exits are cheaper without the libraries. Later
         * workers inherit them. */
        if (!is_first && libraries_load_for_worker(&settings->unwind))
            _exit(1);
        const struct started started = start_pair(&start);
        for (size_t i = 0; i < SOCKETS_PER_WORKER; i++)
            close_at_scope_end(&start.to_parent[i]);
        send(socket, &started, sizeof started, MSG_NOSIGNAL);
    }
    _exit(0);
}
