/* usage: lives KIND [COUNT]. Processes and threads in each state that a tracer can meet. */
#include "target.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

static char **arguments;

static FRAME void nap(void)
{
    CALL(pause());
}

static FRAME void *sleeper(void *unused)
{
    name_thread("sleeper");
    CALL(nap());
    return unused;
}

static FRAME void spin(void)
{
    for (;;)
        KEEP(0);
}

static FRAME void *spinner(void *unused)
{
    name_thread("spinner");
    CALL(spin());
    return unused;
}

/* A vfork parent is in state D, and never stops for a tracer. */
static FRAME void stuck(void)
{
    if (vfork() == 0) { /* NOLINT */
        pause();        /* NOLINT */
        _exit(0);
    }
    KEEP(0);
}

static void *short_lived(void *unused)
{
    return unused;
}

static void *churn(void *unused)
{
    for (;;)
        pthread_join(start_worker(short_lived), NULL);
    return unused;
}

static void *exec_again(void *unused)
{
    usleep(1000 + getpid() % 7 * 500);
    execl(arguments[0], arguments[0], "exec-again", NULL);
    return unused;
}

/* Children that start threads and then exit, exec or are killed. */
static void breed(void)
{
    signal(SIGCHLD, SIG_IGN);
    for (unsigned round = 0;; round++) {
        if (fork() == 0) {
            allow_tracing();
            start_worker(sleeper);
            start_worker(short_lived);
            usleep(round % 16 * 1000);
            if (round % 3 == 0)
                execlp("sleep", "sleep", "0.01", NULL);
            if (round % 3 == 1)
                raise(SIGKILL);
            _exit(0);
        }
        usleep(3000);
    }
}

static int is(const char *kind)
{
    return strcmp(arguments[1], kind) == 0;
}

int main(int count, char **words)
{
    CHECK(count > 1);
    arguments = words;
    allow_tracing();
    const int sleepers = count > 2 ? (int)strtol(words[2], NULL, 10) : 1;
    if (is("many")) {
        for (int i = 0; i < sleepers; i++) {
            if (fork() == 0) {
                allow_tracing();
                CALL(nap());
            }
        }
        PARK();
    }
    if (is("traced") || is("zombie")) {
        if (fork() == 0) {
            if (is("zombie"))
                _exit(0);
            CHECK(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
            ready();
            CALL(nap());
        }
        if (is("zombie"))
            ready();
        pause();
    }
    if (is("breed")) {
        ready();
        breed();
    }

    for (int i = 0; i < sleepers; i++)
        start_worker(sleeper);
    if (is("busy"))
        start_worker(spinner);
    for (int i = 0; is("churn") && i < 2; i++)
        start_worker(churn);
    if (is("undumpable"))
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    if (!is("exec-again"))
        ready();
    if (is("exec") || is("exec-again"))
        start_worker(exec_again);
    if (is("vfork"))
        CALL(stuck());
    if (is("main-exits"))
        pthread_exit(NULL);
    CALL(nap());
}
