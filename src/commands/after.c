#include "commands/after.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/new_file.h"
#include "base/privilege.h"
#include "commands/dump.h"
#include "commands/relay.h"
#include "commands/save_core.h"

/* These exit statuses are those of timeout(1) and the shell. */
enum { OUR_FAILURE = 125, CANNOT_RUN = 126, NOT_THERE = 127, KILLED = 128 };

/* Returns with SIGCHLD blocked. Adds the helper that it starts to `unrelated`.
 *
 * A signal that comes before that helper exists is passed on even if the command got it too. So the
 * command waits at a gate, with all signals blocked, where the two merge. */
static pid_t start_command(char **command, struct id_list *unrelated)
{
    sigset_t everything, mask;
    sigfillset(&everything);
    sigprocmask(SIG_SETMASK, &everything, &mask);
    /* If SIGCHLD stayed ignored, the kernel would throw the command's exit status away. */
    const sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    int gate[2] = {-1, -1};
    const pid_t pid = pipe2(gate, O_CLOEXEC) == 0 ? fork() : -1;
    AUTO_CLOSE const int read_end = gate[0], write_end = gate[1];
    if (pid == 0) {
        close(write_end);
        if (read(read_end, &(char){0}, 1) != 1)
            _exit(OUR_FAILURE);
        privilege_renounce_install();
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &mask, NULL);
        execvp(command[0], command);
        const int cause = errno;
        complain("cannot run %s: %s", command[0], strerror(cause));
        _exit(cause == ENOENT ? NOT_THERE : CANNOT_RUN);
    }
    if (pid < 0)
        complain("cannot start %s: %s", command[0], strerror(errno));
    else
        *PUSH(unrelated->ids, unrelated->count) = relay_start(pid, command);
    sigaddset(&mask, SIGCHLD);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    if (pid > 0 && write(write_end, "", 1) != 1)
        kill(pid, SIGKILL);
    return pid;
}

/* Waits for the command, reaping adopted orphans on the way. Returns as waitpid does. */
static pid_t reap(pid_t command, int flags, int *status)
{
    pid_t pid;
    do {
        pid = waitpid(-1, status, flags);
        if (pid > 0 && !WIFSTOPPED(*status))
            relay_forget(pid);
    } while (pid > 0 ? pid != command || WIFSTOPPED(*status) : pid < 0 && errno == EINTR);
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
    AUTO_CLOSE const int folder = proc_open_threads(getpid());
    struct id_list children = {0};
    proc_list_children(folder, getpid(), &children);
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
    const bool opened = new_file_open(&file, path, error);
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

static void dump_tree(const struct options *options, pid_t command, const struct id_list *unrelated)
{
    struct options dump = *options;
    dump.selection = (struct selection){.tree = true};
    dump.capture.our_command = command;
    struct id_list *roots = &dump.selection.pids;
    *PUSH(roots->ids, roots->count) = command;
    const struct id_list children = list_children();
    for (size_t i = 0; i < children.count; i++)
        if (children.ids[i] != command && !id_list_has(unrelated, children.ids[i]))
            *PUSH(roots->ids, roots->count) = children.ids[i];
    free(children.ids);
    /* If stderr's reader has gone, SIGPIPE must not kill us before we return the command's
     * status. */
    signal(SIGPIPE, SIG_IGN);
    if (options->output || options->report.format == FORMAT_GDB)
        complain("%s is still running after %gs; dumping its processes", options->command[0],
                 (double)options->after / (double)SECOND);
    if (warn_of_output(options, "the report follows here instead")) {
        dump.output = dump.save = NULL;
        if (dump.report.format == FORMAT_PPROF)
            dump.report.format = FORMAT_FOLDED;
    }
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
    struct id_list unrelated = list_children();
    warn_of_output(options, "unless that changes, a report will go to standard error");
    /* A hung command often waits for one of its own orphans. As a subreaper we adopt them, so they
     * stay our descendants and are dumped too. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const pid_t command = start_command(options->command, &unrelated);
    if (command < 0) {
        free(unrelated.ids);
        return OUR_FAILURE;
    }
    int status = 0;
    pid_t reaped = reap_by(command, deadline_after(options->after), &status);
    if (!reaped) {
        dump_tree(options, command, &unrelated);
        reaped = reap(command, 0, &status);
    }
    if (reaped < 0)
        complain("cannot wait for %s: %s", options->command[0], strerror(errno));
    relay_stop();
    free(unrelated.ids);
    if (reaped < 0)
        return OUR_FAILURE;
    return WIFSIGNALED(status) ? die_of(WTERMSIG(status)) : WEXITSTATUS(status);
}
