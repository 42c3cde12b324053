#include "worker/parent/spawn.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/privilege.h"

#define REAP_TIME (200 * MILLISECOND)
#define REAP_SPIN MILLISECOND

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
