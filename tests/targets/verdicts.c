/* usage: verdicts SCENE [HOW]. Waits that are stuck, each beside one that only looks so. */
#include "target.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { TURNS = 200, TURN_US = 200000 };

static pthread_mutex_t first_lock = PTHREAD_MUTEX_INITIALIZER, second_lock;
static pthread_barrier_t both;
static const char *how;
static int ends[2];
static char scrap[1 << 16];

static int is(const char *word)
{
    return strcmp(how, word) == 0;
}

static int fork_named(const char *name)
{
    if (fork() != 0)
        return 0;
    name_thread(name);
    allow_tracing();
    return 1;
}

static FRAME void *write_under_lock(void *unused)
{
    pthread_mutex_lock(&first_lock);
    for (;;)
        CHECK(write(ends[1], scrap, sizeof scrap) > 0);
    return unused;
}

/* The reader "sips" too little to wake the writer, is "busy" with what it has taken, asks a
 * "person" or has "stalled". Behind a sipping reader, a second thread waits for the writer's lock.
 */
static void reader(void)
{
    CHECK(pipe(ends) == 0);
    if (fork_named("reader")) {
        close(ends[1]);
        while (is("sips") || is("busy"))
            CHECK(read(ends[0], scrap, is("sips") ? 1 : 0) >= 0 && usleep(50000) == 0);
        const int screen = is("person") ? posix_openpt(O_RDWR | O_NOCTTY) : -1;
        if (screen >= 0 && unlockpt(screen) == 0)
            CHECK(read(open(ptsname(screen), O_RDONLY | O_NOCTTY), scrap, 1) == 1);
        CALL(pause());
    }
    close(ends[0]);
    if (is("sips"))
        start_worker(write_under_lock);
    ready();
    write_under_lock(NULL);
}

static FRAME void *take_turn(void *unused)
{
    pthread_mutex_lock(&first_lock);
    usleep(TURN_US);
    pthread_mutex_unlock(&first_lock);
    return unused;
}

/* Nobody joins the queue later, so all who wait have waited long. */
static void turns(void)
{
    for (int i = 0; i < TURNS; i++) {
        if (is("mutex"))
            start_worker(take_turn);
        else if (fork_named("job"))
            _exit(flock(open("turns", O_RDWR | O_CREAT, 0600), LOCK_EX) + usleep(TURN_US));
    }
}

static FRAME void *want_first(void *unused)
{
    name_thread("request");
    pthread_mutex_lock(&first_lock);
    return unused;
}

/* The holder keeps waking, and new waiters keep coming. */
static void pile_up(void)
{
    pthread_mutex_lock(&first_lock);
    ready();
    for (int i = 0; i < TURNS; i++, usleep(TURN_US))
        start_worker(want_first);
}

static FRAME void *receive_in_turn(void *unused)
{
    pthread_mutex_lock(&first_lock);
    CHECK(recv(ends[0], scrap, 1, 0) == 1);
    return unused;
}

static void shared_socket(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *any = (struct sockaddr *)&address;
    ends[0] = socket(AF_INET, SOCK_DGRAM, 0);
    CHECK(bind(ends[0], any, sizeof address) == 0);
    CHECK(getsockname(ends[0], any, &(socklen_t){sizeof address}) == 0);
    CHECK(!is("connected") || connect(ends[0], any, sizeof address) == 0);
    for (int i = 0; i < 3; i++)
        start_worker(receive_in_turn);
}

static void ignore(int number)
{
    (void)number;
}

static void handle_signal(void)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGUSR1);
    signal(SIGUSR1, ignore);
    sigprocmask(is("blocked") ? SIG_BLOCK : SIG_UNBLOCK, &one, NULL);
}

static void master(void)
{
    CHECK(pipe(ends) == 0);
    if (fork_named("worker"))
        _exit(close(ends[1]) + (int)read(ends[0], scrap, 1));
    handle_signal();
    ready();
    wait(NULL);
}

static FRAME void *await_event(void *unused)
{
    static pthread_cond_t event = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&first_lock);
    for (;;)
        pthread_cond_wait(&event, &first_lock);
    return unused;
}

static void service(void)
{
    handle_signal();
    start_worker(await_event);
    ready();
    await_event(NULL);
}

static FRAME void *keep_first(void *unused)
{
    pthread_mutex_lock(&first_lock);
    pthread_barrier_wait(&both);
    CALL(pause());
    return unused;
}

/* The lock is held across a fork, by the "forker" or by "another" thread. */
static void gate(void)
{
    if (is("forker")) {
        pthread_mutex_lock(&first_lock);
    } else {
        start_worker(keep_first);
        pthread_barrier_wait(&both);
    }
    if (fork_named("daemon")) {
        start_worker(want_first);
        CALL(pause());
    }
}

static FRAME void *cross(void *wanted)
{
    pthread_mutex_lock(wanted == &first_lock ? &second_lock : &first_lock);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(wanted);
    return NULL;
}

static void inheriting(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&first_lock, &attributes);
    pthread_mutex_init(&second_lock, &attributes);
    if (is("twice")) {
        pthread_mutex_lock(&first_lock);
        ready();
        want_first(NULL);
    }
    start_thread_with(cross, &first_lock);
    start_thread_with(cross, &second_lock);
}

static void lock_opening(int fd, short type)
{
    CHECK(fcntl(fd, F_OFD_SETLKW, &(struct flock){.l_type = type}) == 0);
}

/* Locks a file through a "second" opening, or "upgrades" a lock that a child shares. */
static void file_twice(void)
{
    const int fd = open(how, O_RDWR | O_CREAT, 0600);
    CHECK(pipe(ends) == 0);
    if (is("upgrades") && fork_named("sharer")) {
        close(fd);
        lock_opening(open(how, O_RDWR), F_RDLCK);
        CHECK(write(ends[1], "", 1) == 1);
        CALL(pause());
    }
    lock_opening(fd, F_RDLCK);
    CHECK(!is("upgrades") || read(ends[0], scrap, 1) == 1);
    ready();
    lock_opening(is("upgrades") ? fd : open(how, O_RDWR), F_WRLCK);
}

/* Two children of another user read each other's pipes. Their parent made those, and keeps them. */
static void two_users(void)
{
    int pipes[2][2];
    CHECK(pipe(pipes[0]) == 0 && pipe(pipes[1]) == 0);
    for (int i = 0; i < 2; i++) {
        if (!fork_named("child"))
            continue;
        CHECK(setgid(65534) == 0 && setuid(65534) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
        allow_tracing();
        _exit(close(pipes[i][1]) + (int)read(pipes[i][0], scrap, 1));
    }
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*stage)(void);
    } scenes[] = {
        {"reader", reader},
        {"turns", turns},
        {"pile-up", pile_up},
        {"shared-socket", shared_socket},
        {"master", master},
        {"service", service},
        {"gate", gate},
        {"inheriting", inheriting},
        {"file-twice", file_twice},
        {"two-users", two_users},
    };
    CHECK(count > 1 && pthread_barrier_init(&both, NULL, 2) == 0);
    how = count > 2 ? words[2] : "";
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(words[1], scenes[i].name) == 0)
            scenes[i].stage();
    PARK();
}
