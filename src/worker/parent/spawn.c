#include "worker/parent/spawn.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "worker/protocol/descriptors.h"

#define REAP_TIME (200 * MILLISECOND)
#define REAP_SPIN MILLISECOND
enum { TRY_MS = 100, MOST_TRIES = 20 };

void spawner_init(struct spawner *spawner, const struct worker_settings *settings)
{
    *spawner = (struct spawner){.starter = -1, .socket = -1};
    const size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    uint8_t *pages = mmap(NULL, MOST_WORKERS * page_size, PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return;
    spawner->pages = (struct progress_pages){pages, page_size};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    /* Under gVisor the workers are the starter's children. They must become ours when it dies, so
     * that their pids stay theirs until we have killed and reaped them. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const pid_t parent = getpid();
    spawner->starter = fork();
    if (spawner->starter == 0)
        be_starter(settings, spawner->pages, ends[1], parent);
    spawner->socket = ends[0];
    close(ends[1]);
}

static void kill_child(struct spawner *spawner, pid_t pid)
{
    if (pid > 0 && kill(pid, SIGKILL) == 0)
        *PUSH(spawner->dying.ids, spawner->dying.count) = pid;
}

void spawner_stop(struct spawner *spawner)
{
    kill_child(spawner, spawner->starter);
    spawner->starter = -1;
}

void spawner_deinit(struct spawner *spawner)
{
    spawner_reap(spawner);
    close_at_scope_end(&spawner->socket);
    if (spawner->pages.start)
        munmap(spawner->pages.start, MOST_WORKERS * spawner->pages.page_size);
}

void spawner_request(struct spawner *spawner, uint32_t slot)
{
    struct worker_process *process = &spawner->slots[slot];
    if (process->exists || spawner->starter < 0)
        return;
    struct progress *progress = progress_of_slot(spawner->pages, slot);
    *progress = (struct progress){0};
    progress_rest(progress);
    int theirs[SOCKETS_PER_WORKER];
    bool made = true;
    for (size_t i = 0; i < SOCKETS_PER_WORKER; i++) {
        int ends[2] = {-1, -1};
        made &= socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 &&
                fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0;
        process->sockets[i] = ends[0];
        theirs[i] = ends[1];
    }
    const struct span number = {(const uint8_t *)&slot, sizeof slot};
    process->exists = true;
    process->pid = process->opener_pid =
        made && descriptors_send(spawner->socket, number, theirs, SOCKETS_PER_WORKER) ? 0 : -1;
    for (size_t i = 0; i < SOCKETS_PER_WORKER; i++)
        close_at_scope_end(&theirs[i]);
}

static bool take_answer(struct spawner *spawner)
{
    struct pollfd answer = {.fd = spawner->socket, .events = POLLIN};
    /* Tries are counted, not time, which also passes while we and the starter are frozen. */
    for (int tries = 1; poll(&answer, 1, TRY_MS) != 1; tries++)
        if (tries == MOST_TRIES)
            return false;
    struct started started;
    if (recv(spawner->socket, &started, sizeof started, 0) != sizeof started)
        return false;
    spawner->slots[started.slot].pid = started.worker;
    spawner->slots[started.slot].opener_pid = started.opener;
    return true;
}

bool spawner_await(struct spawner *spawner, uint32_t slot)
{
    const struct worker_process *process = &spawner->slots[slot];
    while (process->exists && !process->pid && spawner->starter > 0)
        if (!take_answer(spawner))
            spawner_stop(spawner);
    return process->pid > 0 && process->opener_pid > 0;
}

void spawner_kill(struct spawner *spawner, uint32_t slot)
{
    struct worker_process *process = &spawner->slots[slot];
    if (!process->exists)
        return;
    spawner_await(spawner, slot);
    kill_child(spawner, process->pid);
    kill_child(spawner, process->opener_pid);
    for (size_t i = 0; i < SOCKETS_PER_WORKER; i++)
        close_at_scope_end(&process->sockets[i]);
    *process = (struct worker_process){0};
}

/* Returns false if the process is not our child, or not yet. */
static bool reap(pid_t pid, int64_t start)
{
    pid_t result;
    for (int64_t waited; (result = waitpid(pid, NULL, WNOHANG)) == 0 &&
                         (waited = clock_now() - start) < REAP_TIME;) {
        if (waited < REAP_SPIN)
            sched_yield();
        else
            clock_sleep(100 * MICROSECOND);
    }
    return result >= 0;
}

/* The starter is killed last and reaped first, since only then are its own children ours. */
void spawner_reap(struct spawner *spawner)
{
    const int64_t start = clock_now();
    struct id_list left = {0};
    for (size_t i = spawner->dying.count; i-- > 0;)
        if (!reap(spawner->dying.ids[i], start) && spawner->starter > 0)
            *PUSH(left.ids, left.count) = spawner->dying.ids[i];
    free(spawner->dying.ids);
    spawner->dying = left;
}

struct id_list spawner_list(struct spawner *spawner)
{
    struct id_list list = {0};
    for (uint32_t slot = 0; slot < MOST_WORKERS; slot++) {
        spawner_await(spawner, slot);
        *PUSH(list.ids, list.count) = spawner->slots[slot].pid;
        *PUSH(list.ids, list.count) = spawner->slots[slot].opener_pid;
    }
    *PUSH(list.ids, list.count) = spawner->starter;
    for (size_t i = 0; i < spawner->dying.count; i++)
        *PUSH(list.ids, list.count) = spawner->dying.ids[i];
    return list;
}
