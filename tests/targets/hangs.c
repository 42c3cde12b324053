/* usage: hangs SCENE. Hangs that are no simple cycle of mutexes, and healthy look-alikes. */
#include "target.h"

#include <malloc.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/wait.h>

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t cache_filled = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t both_locked;
static int shared_fd;
static char scrap[1 << 16];

static int listen_locally(struct sockaddr_in *address, int type)
{
    socklen_t size = sizeof *address;
    *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int fd = socket(AF_INET, type, 0);
    CHECK(bind(fd, (struct sockaddr *)address, size) == 0);
    CHECK(type != SOCK_STREAM || listen(fd, 8) == 0);
    CHECK(getsockname(fd, (struct sockaddr *)address, &size) == 0);
    return fd;
}

static int dial(const struct sockaddr_in *address)
{
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(connect(fd, (const struct sockaddr *)address, sizeof *address) == 0);
    return fd;
}

/* Forks a "server" and a "client" with a connection between them. Returns true in the server. */
static int connect_family(int over_tcp)
{
    struct sockaddr_in address;
    int pair[2];
    if (over_tcp) {
        const int listener = listen_locally(&address, SOCK_STREAM);
        pair[0] = dial(&address);
        pair[1] = accept(listener, NULL, NULL);
        close(listener);
    } else {
        CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    }
    const int is_server = fork() == 0;
    name_thread(is_server ? "server" : "client");
    allow_tracing();
    shared_fd = pair[is_server];
    close(pair[!is_server]);
    if (!is_server)
        ready();
    return is_server;
}

static FRAME void await_input(const char *call)
{
    fd_set set;
    FD_ZERO(&set);
    FD_SET(shared_fd, &set);
    const int events = strcmp(call, "epoll") == 0 ? epoll_create1(0) : -1;
    if (events >= 0 &&
        epoll_ctl(events, EPOLL_CTL_ADD, shared_fd, &(struct epoll_event){.events = EPOLLIN}) == 0)
        CALL(epoll_wait(events, &(struct epoll_event){0}, 1, -1));
    else if (strcmp(call, "select") == 0)
        CALL(select(shared_fd + 1, &set, NULL, NULL, NULL));
    else
        CALL(poll(&(struct pollfd){shared_fd, POLLIN, 0}, 1,
                  strcmp(call, "timed") == 0 ? 600000 : -1));
}

static FRAME void *look_up(void *unused)
{
    name_thread("request");
    pthread_mutex_lock(&cache_lock);
    return unused;
}

static FRAME void *reload(void *unused)
{
    name_thread("reload");
    pthread_mutex_lock(&cache_lock);
    pthread_barrier_wait(&both_locked);
    CHECK(read(shared_fd, scrap, 1) == 1);
    return unused;
}

static void start_many(void *(*function)(void *), int count)
{
    while (count-- > 0)
        start_worker(function);
}

static void slow_holder(void)
{
    shared_fd = listen_locally(&(struct sockaddr_in){0}, SOCK_DGRAM);
    start_worker(reload);
    pthread_barrier_wait(&both_locked);
    start_many(look_up, 12);
}

static FRAME void *log_under_lock(void *unused)
{
    name_thread("logger");
    flockfile(stderr);
    pthread_barrier_wait(&both_locked);
    pthread_mutex_lock(&cache_lock);
    return unused;
}

static void stdio(void)
{
    pthread_mutex_lock(&cache_lock);
    start_worker(log_under_lock);
    pthread_barrier_wait(&both_locked);
    ready();
    fputs("unreachable\n", stderr);
}

static FRAME void *join_main(void *main_thread)
{
    name_thread("joiner");
    pthread_join(*(pthread_t *)main_thread, NULL);
    return NULL;
}

static void joins(void)
{
    pthread_t self = pthread_self();
    const pthread_t first = start_thread_with(join_main, &self);
    pthread_t copy = first;
    const pthread_t second = start_thread_with(join_main, &copy);
    ready();
    pthread_join(second, NULL);
}

static void dead_owner(void)
{
    pthread_join(start_worker(look_up), NULL);
    start_many(look_up, 2);
}

static FRAME void *await_fill(void *unused)
{
    name_thread("consumer");
    pthread_mutex_lock(&cache_lock);
    for (;;)
        pthread_cond_wait(&cache_filled, &cache_lock);
    return unused;
}

static void nobody_signals(void)
{
    const pthread_t consumer = start_worker(await_fill);
    ready();
    pthread_join(consumer, NULL);
}

static FRAME void allocate_in_handler(int number)
{
    void *block = malloc(5000 + (size_t)number); // NOLINT(*signal-handler,*sig30*): this is the bug
    KEEP(block);
    free(block); // NOLINT(*signal-handler,*sig30*)
}

/* malloc_stats() writes to standard error while it holds the allocator's lock. */
static void reentered(void)
{
    int ends[2];
    start_worker(await_fill);
    CHECK(pipe(ends) == 0 && dup2(ends[1], 2) == 2 && close(ends[0]) == 0);
    signal(SIGPIPE, allocate_in_handler);
    ready();
    malloc_stats();
}

static FRAME void *take_turns_accepting(void *unused)
{
    pthread_mutex_lock(&cache_lock);
    CALL(accept(shared_fd, NULL, NULL));
    return unused;
}

static void accept_pool(void)
{
    shared_fd = listen_locally(&(struct sockaddr_in){0}, SOCK_STREAM);
    start_many(take_turns_accepting, 4);
}

static FRAME void *work_under_lock(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&cache_lock);
        usleep(20000);
        pthread_mutex_unlock(&cache_lock);
        usleep(100);
    }
    return unused;
}

static void convoy(void)
{
    start_many(work_under_lock, 80);
}

static void idle_consumers(void)
{
    start_many(await_fill, 4);
}

static void never_accepted(void)
{
    struct sockaddr_in address;
    const int listener = listen_locally(&address, SOCK_STREAM);
    allow_tracing();
    if (fork() == 0) {
        name_thread("server");
        raise(SIGSTOP);
    }
    close(listener);
    shared_fd = dial(&address);
    CHECK(write(shared_fd, "hello", 5) == 5);
    ready();
    await_input("timed");
}

static void many_watched(void)
{
    enum { COUNT = 900 };
    static struct pollfd list[COUNT];
    for (int i = 0, ends[2]; i < COUNT; i += 2) {
        CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
        list[i] = (struct pollfd){ends[0], POLLIN, 0};
        list[i + 1] = (struct pollfd){ends[1], POLLIN, 0};
    }
    ready();
    poll(list, COUNT, 90000);
}

static void ignore(int number)
{
    (void)number;
}

/* A timer of another process keeps ending our wait, so nothing in ours shows it. */
static void start_restless(void)
{
    const pid_t sleeper = getpid();
    signal(SIGUSR1, ignore);
    if (fork() != 0)
        return;
    for (close(shared_fd); kill(sleeper, SIGUSR1) == 0;)
        usleep(150000);
    _exit(0);
}

/* Both ends of a connection wait, each as `how` says. */
static void talk(int over_tcp, const char *how)
{
    const int is_server = connect_family(over_tcp);
    if (is_server && strcmp(how, "receive-timeout") == 0)
        setsockopt(shared_fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){600, 0},
                   sizeof(struct timeval));
    if (is_server && strcmp(how, "alarm") == 0)
        signal(SIGALRM, ignore);
    if (is_server && strcmp(how, "restless") == 0)
        start_restless();
    if (is_server && strcmp(how, "deaf") == 0)
        CALL(pause());
    while (strcmp(how, "write") == 0 || strcmp(how, "deaf") == 0)
        CHECK(write(shared_fd, scrap, sizeof scrap) > 0);
    if (strcmp(how, "receive-timeout") == 0 || strcmp(how, "alarm") == 0)
        CHECK(read(shared_fd, scrap, 1) == 1);
    for (;;)
        await_input(how);
}

/* Two children wait for each other, and their parent could still write to one. */
static void third_holder(long other_descriptors)
{
    int pair[2];
    const struct rlimit plenty = {20000, 20000};
    CHECK((!other_descriptors || setrlimit(RLIMIT_NOFILE, &plenty) == 0) &&
          socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    for (int child = 0; child < 2; child++)
        if (fork() == 0)
            _exit(close(pair[!child]) + (int)read(pair[child], scrap, 1));
    while (other_descriptors-- > 0)
        CHECK(dup(0) >= 0);
    CHECK(dup(pair[0]) >= 0 && close(pair[0]) == 0 && close(pair[1]) == 0);
}

static FRAME void *wait_for_exec(void *unused)
{
    name_thread("launcher");
    if (vfork() == 0) // NOLINT(*vfork*,*Vfork*): the parent is to stay in state D
        pause();      // NOLINT(*Vfork*)
    return unused;
}

static void in_vfork(void)
{
    start_worker(wait_for_exec);
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*stage)(void);
    } scenes[] = {
        {"slow-holder", slow_holder},
        {"stdio", stdio},
        {"joins", joins},
        {"dead-owner", dead_owner},
        {"nobody-signals", nobody_signals},
        {"reentered", reentered},
        {"accept-pool", accept_pool},
        {"convoy", convoy},
        {"idle-consumers", idle_consumers},
        {"never-accepted", never_accepted},
        {"many-watched", many_watched},
        {"vfork", in_vfork},
    };
    CHECK(count > 1 && pthread_barrier_init(&both_locked, NULL, 2) == 0);
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(words[1], scenes[i].name) == 0)
            scenes[i].stage();
    if (count > 2 && strcmp(words[1], "third-holder") == 0)
        third_holder(strtol(words[2], NULL, 10));
    else if (count > 2)
        talk(strcmp(words[1], "tcp") == 0, words[2]);
    PARK();
}
