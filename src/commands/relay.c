#include "commands/relay.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"

/* A supervisor signals the members of a cgroup one by one, so the witness waits a little. */
#define SAME_BURST (50 * MILLISECOND)
#define WITNESS_NAME "after-witness"
enum { ANSWER_MS = 1000 };

struct question {
    int number;
    pid_t sender;
};

static volatile sig_atomic_t our_pid, command_pid, witness_pid, witness_socket = -1;

/* Two signals in a row can merge here though we saw both, so the last one counts for a while. */
static bool witnessed(struct question question)
{
    static struct {
        pid_t sender;
        struct deadline counts_until;
    } last[NSIG];
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, question.number);
    const bool recent = last[question.number].sender == question.sender &&
                        !deadline_passed(last[question.number].counts_until);
    const struct timespec patience = {0, recent ? 0 : SAME_BURST};
    siginfo_t info;
    if (sigtimedwait(&only, &info, &patience) < 0 || info.si_pid != question.sender)
        return recent;
    last[question.number].sender = info.si_pid;
    last[question.number].counts_until = deadline_after(SAME_BURST);
    return true;
}

/* A signal for every process named ustack is meant for the command too, and must not reach us. */
static void shed_our_name(char *const *words)
{
    const size_t room = (size_t)(words[0] - program_invocation_name);
    strncpy(program_invocation_name, WITNESS_NAME, room - 1);
    prctl(PR_SET_NAME, WITNESS_NAME, 0, 0, 0);
}

static _Noreturn void be_witness(int socket, char *const *words)
{
    shed_our_name(words);
    for (struct question question; recv(socket, &question, sizeof question, 0) > 0;) {
        const bool answer = witnessed(question);
        send(socket, &answer, sizeof answer, MSG_NOSIGNAL);
    }
    _exit(0);
}

static bool ask_witness(struct question question)
{
    bool answer;
    /* An answer that came too late for an earlier question is dropped. */
    while (recv(witness_socket, &answer, sizeof answer, MSG_DONTWAIT) > 0)
        continue;
    return send(witness_socket, &question, sizeof question, MSG_NOSIGNAL | MSG_DONTWAIT) > 0 &&
           poll(&(struct pollfd){witness_socket, POLLIN, 0}, 1, ANSWER_MS) == 1 &&
           recv(witness_socket, &answer, sizeof answer, MSG_DONTWAIT) > 0 && answer;
}

static void pass_on(int number, siginfo_t *info, void *context)
{
    (void)context;
    const int saved = errno;
    /* The dump's workers inherit this handler, and must not forward signals. */
    if (command_pid && getpid() == our_pid) {
        const bool reached_group = ask_witness((struct question){number, info->si_pid});
        if (info->si_pid != command_pid && !(reached_group && getpgid(command_pid) == getpgrp()))
            kill(command_pid, number);
    }
    errno = saved;
}

static void start_witness(char *const *words)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
        return;
    witness_pid = fork();
    close(sockets[witness_pid == 0 ? 0 : 1]);
    if (witness_pid == 0)
        be_witness(sockets[1], words);
    witness_socket = sockets[0];
}

pid_t relay_start(pid_t command, char *const *words)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
    our_pid = getpid();
    command_pid = command;
    witness_pid = -1;
    start_witness(words);
    struct sigaction action = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART};
    /* The witness takes one question at a time. */
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaction(numbers[i], &action, NULL);
    return witness_pid;
}

void relay_forget(pid_t child)
{
    if (child == command_pid)
        command_pid = 0;
    if (child == witness_pid)
        witness_pid = -1;
}

void relay_stop(void)
{
    command_pid = 0;
    if (witness_pid > 0 && kill(witness_pid, SIGKILL) == 0)
        waitpid(witness_pid, NULL, 0);
    witness_pid = -1;
}
