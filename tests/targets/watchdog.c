/* usage: watchdog HOOK DIR. A main loop that deadlocks, and a watchdog that calls the hook. */
#include "target.h"

#include <spawn.h>
#include <stdatomic.h>
#include <sys/wait.h>

static pthread_mutex_t screen_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t model_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;
static atomic_uint turns;
static char **arguments;

static FRAME void *load_model(void *unused)
{
    name_thread("loader");
    pthread_mutex_lock(&model_lock);
    pthread_barrier_wait(&both_hold_one);
    CALL(pthread_mutex_lock(&screen_lock));
    return unused;
}

static FRAME void redraw(void)
{
    pthread_mutex_lock(&screen_lock);
    if (turns == 20)
        pthread_barrier_wait(&both_hold_one);
    if (turns >= 20)
        CALL(pthread_mutex_lock(&model_lock));
    pthread_mutex_unlock(&screen_lock);
}

static void *watchdog(void *unused)
{
    char pid[16];
    snprintf(pid, sizeof pid, "%d", getpid());
    char *command[] = {arguments[1], "-d", arguments[2], "-r", "main loop stalled", pid, NULL};
    prctl(PR_SET_PTRACER, getpid(), 0, 0, 0);
    for (unsigned before = -1U; turns != before;) {
        before = turns;
        usleep(400000);
    }
    pid_t hook;
    int status;
    CHECK(posix_spawn(&hook, *command, NULL, NULL, command, environ) == 0);
    CHECK(waitpid(hook, &status, 0) == hook);
    _exit(status != 0);
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    arguments = argv;
    pthread_barrier_init(&both_hold_one, NULL, 2);
    start_worker(load_model);
    start_worker(watchdog);
    for (;; turns++) {
        redraw();
        usleep(1000);
    }
}
