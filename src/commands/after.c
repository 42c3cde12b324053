#include "commands/after.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/new_file.h"
#include "base/privilege.h"
#include "commands/dump.h"
#include "commands/save_core.h"

/* These exit statuses are those of timeout(1) and the shell. */
enum { OUR_FAILURE = 125, CANNOT_RUN = 126, NOT_THERE = 127, KILLED = 128 };

static volatile sig_atomic_t command_pid, our_pid;

/* Whether the command got this signal too, as a member of our process group. */
static bool reached_command(int number, const siginfo_t *info)
{
    if (info->si_code != SI_KERNEL)
        return info->si_pid == command_pid;
    /* A terminal signals its whole foreground group, but hangs up on the session leader alone. */
    const bool to_group =
        number == SIGINT || number == SIGQUIT || (number == SIGHUP && getsid(0) != our_pid);
    return to_group && getpgid(command_pid) == getpgrp();
}

static void pass_on(int number, siginfo_t *info, void *context)
{
    (void)context;
    const int saved = errno;
    /* The dump's workers inherit this handler, and must not forward signals. */
    if (command_pid && getpid() == our_pid && !reached_command(number, info))
        kill(command_pid, number);
    errno = saved;
}

static void pass_signals_on(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
    const struct sigaction action = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaction(numbers[i], &action, NULL);
}

/* Returns with SIGCHLD blocked. */
static pid_t start_command(char **command)
{
    sigset_t everything, mask;
    sigfillset(&everything);
    sigprocmask(SIG_SETMASK, &everything, &mask);
    /* If SIGCHLD stayed ignored, the kernel would throw the command's exit status away. */
    const sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    const pid_t pid = fork();
    if (pid == 0) {
        privilege_renounce_install();
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &mask, NULL);
        execvp(command[0], command);
        const int cause = errno;
        complain("cannot run %s: %s", command[0], strerror(cause));
        _exit(cause == ENOENT ? NOT_THERE : CANNOT_RUN);
    }
    if (pid < 0) {
        complain("cannot start %s: %s", command[0], strerror(errno));
    } else {
        our_pid = getpid();
        command_pid = pid;
        pass_signals_on();
    }
    sigaddset(&mask, SIGCHLD);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return pid;
}

/* Waits for the command, reaping adopted orphans on the way. Returns as waitpid does. */
static pid_t reap(pid_t command, int flags, int *status)
{
    pid_t pid;
    do
        pid = waitpid(-1, status, flags);
    while (pid > 0 ? pid != command || WIFSTOPPED(*status) : pid < 0 && errno == EINTR);
    if (pid)
        command_pid = 0;
    return pid;
}

static pid_t reap_by(pid_t command, struct deadline deadline, int *status)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    for (;;) {
        const pid_t pid = reap(command, WNOHANG, status);
        const int left = deadline_milliseconds(deadline);
        if (pid || !left)
            return pid;
        sigtimedwait(&child, NULL, &(struct timespec){left / 1000, left % 1000 * 1000000L});
    }
}

static struct id_list list_children(void)
{
    AUTO_CLOSE const int task = proc_open_task(getpid());
    struct id_list children = {0};
    proc_list_children(task, getpid(), &children);
    return children;
}

/* Tests whether `path` can be written, and leaves no file behind. A pipe or a device is not tried,
 * since its reader would notice. */
static bool can_write(const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return true;
    struct new_file file;
    const bool opened = new_file_open(&file, path, NEW_FILE_PRIVATE, error);
    new_file_deinit(&file);
    return opened;
}

/* An unwritable output is only a warning at the start, since the command may yet make its
 * folder. */
static bool warn_of_output(const struct options *options, const char *consequence)
{
    const char *path = options->save ? options->save : options->output;
    struct error error;
    if (!path || can_write(path, &error))
        return false;
    complain("%s; %s", error.text, consequence);
    return true;
}

static void dump_tree(const struct options *options, pid_t command, const struct id_list *inherited)
{
    struct options dump = *options;
    dump.selection = (struct selection){.tree = true};
    struct id_list *roots = &dump.selection.pids;
    *PUSH(roots->ids, roots->count) = command;
    const struct id_list children = list_children();
    for (size_t i = 0; i < children.count; i++)
        if (children.ids[i] != command && !id_list_has(inherited, children.ids[i]))
            *PUSH(roots->ids, roots->count) = children.ids[i];
    free(children.ids);
    /* If stderr's reader has gone, SIGPIPE must not kill us before we return the command's
     * status. */
    signal(SIGPIPE, SIG_IGN);
    if (options->output || options->report.format == FORMAT_GDB)
        complain("%s is still running after %gs; dumping its processes", options->command[0],
                 (double)options->after / (double)SECOND);
    if (warn_of_output(options, "the report follows here instead"))
        dump.output = dump.save = NULL;
    if (options->save_core)
        save_cores(&dump);
    else
        dump_live(&dump, STDERR_FILENO);
    free(roots->ids);
}

/* We die of the same signal as the command, because a shell treats death by SIGINT differently from
 * an exit with status 130. */
static int die_of(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    /* We must not dump core, since our core could overwrite the command's. */
    prctl(PR_SET_DUMPABLE, 0);
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    return KILLED + number;
}

int run_after(const struct options *options)
{
    /* Children of the program that exec'd us are no part of the command. */
    const struct id_list inherited = list_children();
    warn_of_output(options, "unless that changes, a report will go to standard error");
    /* A hung command often waits for one of its own orphans. As a subreaper we adopt them, so they
     * stay our descendants and are dumped too. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const pid_t command = start_command(options->command);
    if (command < 0) {
        free(inherited.ids);
        return OUR_FAILURE;
    }
    int status = 0;
    pid_t reaped = reap_by(command, deadline_after(options->after), &status);
    if (!reaped) {
        dump_tree(options, command, &inherited);
        reaped = reap(command, 0, &status);
    }
    free(inherited.ids);
    if (reaped < 0) {
        complain("cannot wait for %s: %s", options->command[0], strerror(errno));
        return OUR_FAILURE;
    }
    return WIFSIGNALED(status) ? die_of(WTERMSIG(status)) : WEXITSTATUS(status);
}
