#include "capture/hold.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/pool.h"
#include "capture/priority.h"

/* A stop normally wakes the tracer at once. A pause is measured no finer than this. */
#define POLL_PERIOD (100 * MICROSECOND)

static _Thread_local int32_t seizing_in;

/* An exec in the target kills its other threads and waits until they are reaped, which for those
 * that we trace is up to us. Meanwhile the exec blocks our next PTRACE_SEIZE, so this handler reaps
 * them. It leaves the main thread, whose exit status belongs to the real parent. */
static void reap_dead_threads(int number)
{
    (void)number;
    const int saved = errno, flags = WEXITED | WNOHANG | __WALL | __WNOTHREAD;
    for (siginfo_t dead = {0}; seizing_in && waitid(P_ALL, 0, &dead, flags | WNOWAIT) == 0;
         dead.si_pid = 0) {
        const bool is_stop = dead.si_code == CLD_TRAPPED;
        if (!dead.si_pid || dead.si_pid == seizing_in || is_stop ||
            waitid(P_PID, (id_t)dead.si_pid, &dead, flags) != 0)
            break;
    }
    errno = saved;
}

void hold_prepare(bool holds_briefly)
{
    if (holds_briefly)
        priority_for_tracer();
    memset(pool_scratch(), 0, HELD_COPY + 2 * SMALLEST_PAGE);
    sigset_t nudge;
    sigemptyset(&nudge);
    sigaddset(&nudge, POOL_NUDGE);
    sigaction(POOL_NUDGE,
              &(struct sigaction){.sa_handler = reap_dead_threads, .sa_flags = SA_RESTART}, NULL);
    pthread_sigmask(SIG_UNBLOCK, &nudge, NULL);
}

void hold_await_any(void)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    pool_call_begin();
    sigtimedwait(&child, NULL, &(struct timespec){0, POLL_PERIOD});
    pool_call_end();
}

bool hold_seize(struct hold *hold, int32_t pid, int32_t tid)
{
    seizing_in = pid;
    pool_nudge_when_slow(true);
    /* Unlike PTRACE_ATTACH this queues no SIGSTOP, so our death at any moment leaves no trace. It
     * can block while the target is in exec. */
    pool_call_begin();
    const bool seized = ptrace(PTRACE_SEIZE, tid, NULL, NULL) == 0;
    pool_call_end();
    pool_nudge_when_slow(false);
    seizing_in = 0;
    *hold = (struct hold){.state = seized ? HOLD_SEIZED : HOLD_NONE, .tid = tid};
    return seized;
}

void hold_interrupt(struct hold *hold)
{
    hold->since = clock_now();
    if (ptrace(PTRACE_INTERRUPT, hold->tid, NULL, NULL) != 0)
        hold->state = HOLD_GONE;
}

enum hold_state hold_poll(struct hold *hold)
{
    if (hold->state != HOLD_SEIZED)
        return hold->state;
    const int64_t now = clock_now();
    siginfo_t event = {0};
    /* WNOWAIT leaves a pending signal with the kernel, which delivers it if we are killed. It also
     * leaves an exit status for the real parent. */
    const bool exists = waitid(P_PID, (id_t)hold->tid, &event,
                               WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
    if (exists && (event.si_pid == 0 || event.si_code == CLD_STOPPED)) {
        hold->since = now;
    } else if (event.si_code == CLD_KILLED &&
               ptrace(PTRACE_GETSIGINFO, hold->tid, NULL, &event) == 0) {
        /* gVisor reports a stop as a death. */
        hold->state = HOLD_STOPPED;
        hold->signal = event.si_code >> 8 == PTRACE_EVENT_STOP ? 0 : event.si_signo;
    } else if (event.si_code != CLD_TRAPPED) {
        /* It has exited, or another thread's exec has taken its id away. */
        hold->state = HOLD_GONE;
    } else {
        hold->state = HOLD_STOPPED;
        /* With no event, a signal won the race against our interrupt and is ours to pass on. A job
         * stop comes as an event, and the kernel restores it when we detach. */
        hold->signal = event.si_status >> 8 ? 0 : event.si_status;
    }
    return hold->state;
}

bool hold_signal_is_from(const struct hold *hold, int fd)
{
    siginfo_t info = {0};
    return hold->signal && ptrace(PTRACE_GETSIGINFO, hold->tid, NULL, &info) == 0 &&
           info.si_code >= POLL_IN && info.si_code <= POLL_HUP && info.si_fd == fd;
}

size_t hold_read_regset(const struct hold *hold, uint32_t type, uint8_t *out, size_t size)
{
    struct iovec regset = {out, size};
    return ptrace(PTRACE_GETREGSET, hold->tid, (uintptr_t)type, &regset) == 0 ? regset.iov_len : 0;
}

bool hold_read_registers(const struct hold *hold, const struct arch *arch,
                         struct held_registers *out)
{
    out->regset = (struct span){out->bytes,
                                hold_read_regset(hold, NT_PRSTATUS, out->bytes, sizeof out->bytes)};
    if (out->regset.size != arch->regset_size)
        return false;
    registers_from_block(&out->registers, arch, &arch->regset, out->regset);
    return true;
}

uint64_t hold_thread_pointer(const struct hold *hold, const struct arch *arch, struct span general)
{
#ifdef __arm__
    /* A 32-bit ARM kernel has no register set for the thread pointer, only this request. */
    unsigned long pointer;
    if (ptrace(PTRACE_GET_THREAD_AREA, hold->tid, NULL, &pointer) == 0)
        return pointer;
#endif
    uint8_t bytes[64];
    const size_t size =
        arch->tls_regset ? hold_read_regset(hold, arch->tls_regset, bytes, sizeof bytes) : 0;
    return arch->thread_pointer(general, (struct span){bytes, size});
}

uint32_t hold_release(struct hold *hold)
{
    if (hold->state != HOLD_STOPPED)
        return 0;
    /* It fails only if the thread was killed meanwhile. */
    hold->state = ptrace(PTRACE_DETACH, hold->tid, NULL, (uintptr_t)hold->signal) == 0 ? HOLD_NONE
                                                                                       : HOLD_GONE;
    return (uint32_t)min_u64((uint64_t)((clock_now() - hold->since) / MICROSECOND) + 1, UINT32_MAX);
}
