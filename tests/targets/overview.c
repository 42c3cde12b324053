/* usage: overview SCENE [ARGUMENT]. Programs whose first screen has something to tell, though no
 * finding. */
#include "target.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>

enum { POOL_SIZE = 2, CLIENTS = 3 };

#define POOL(name)                                                                                 \
    static FRAME void *name(void *unused)                                                          \
    {                                                                                              \
        static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;                                   \
        static pthread_cond_t work = PTHREAD_COND_INITIALIZER;                                     \
        for (pthread_mutex_lock(&lock);;)                                                          \
            pthread_cond_wait(&work, &lock);                                                       \
        return unused;                                                                             \
    }
#define STAGES(X, part) X(part##_parse) X(part##_check) X(part##_store) X(part##_reply)
#define POOLS(X) STAGES(X, admin) STAGES(X, fetch) STAGES(X, index) STAGES(X, quota) STAGES(X, vote)
#define START(name)                                                                                \
    for (int i = 0; i < POOL_SIZE; i++)                                                            \
        start_worker(name);
POOLS(POOL)

static struct sockaddr_in replica;

static FRAME void ship_page(void)
{
    char answer;
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(connect(fd, (struct sockaddr *)&replica, sizeof replica) == 0);
    CHECK(write(fd, "p", 1) == 1);
    CHECK(read(fd, &answer, 1) == 1);
}

static FRAME void *ship_journal(void *name)
{
    name_thread(name);
    CALL(ship_page());
    return NULL;
}

/* Three threads have sent requests that were read, and get no answer, among twenty idle pools. */
static FRAME void broker(void)
{
    static char *const names[CLIENTS] = {"shipper-9", "shipper-10", "shipper-11"};
    socklen_t size = sizeof replica;
    replica = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, (struct sockaddr *)&replica, size) == 0 && listen(listener, 8) == 0);
    CHECK(getsockname(listener, (struct sockaddr *)&replica, &size) == 0);
    POOLS(START)
    for (int i = 0; i < CLIENTS; i++) {
        char request;
        start_thread_with(ship_journal, names[i]);
        CHECK(read(accept(listener, NULL, NULL), &request, 1) == 1);
    }
    PARK();
}

static FRAME void *await_reply(void *unused)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t reply = PTHREAD_COND_INITIALIZER;
    for (pthread_mutex_lock(&lock);;)
        pthread_cond_wait(&reply, &lock);
    return unused;
}

static FRAME void session(void)
{
    POOLS(START)
    start_worker(await_reply);
    PARK();
}

static volatile unsigned steps;

static FRAME void scan_left(void)
{
    for (int i = 0; i < 20000; i++)
        steps += 1;
}

static FRAME void scan_right(void)
{
    for (int i = 0; i < 20000; i++)
        steps += 2;
}

static FRAME void search(void)
{
    ready();
    for (;;) {
        CALL(scan_left());
        CALL(scan_right());
    }
}

static FRAME void open_log(const char *fifo)
{
    ready();
    CHECK(open(fifo, O_WRONLY) >= 0);
}

static FRAME void supervise(void)
{
    if (fork() == 0)
        CALL(pause());
    PARK();
}

int main(int count, char **arguments)
{
    CHECK(count > 1);
    if (strcmp(arguments[1], "broker") == 0)
        CALL(broker());
    else if (strcmp(arguments[1], "session") == 0)
        CALL(session());
    else if (strcmp(arguments[1], "spin") == 0)
        CALL(search());
    else if (strcmp(arguments[1], "open") == 0)
        CALL(open_log(arguments[2]));
    else if (strcmp(arguments[1], "parent") == 0)
        CALL(supervise());
    else
        PARK();
}
