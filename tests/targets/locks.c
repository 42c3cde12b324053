/* usage: locks SCENE [COUNT]. Threads that wait for each other in every way that glibc offers. */
#include "target.h"

#include <semaphore.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <time.h>

static pthread_mutex_t accounts_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t journal_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t recursive_lock, robust_lock, inheriting_lock;
static pthread_rwlock_t written_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_rwlock_t shared_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t queue_filled = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t in_position;
static sem_t tickets;
static pthread_t main_thread;
static bool patient;

#define THREAD(function, name, call)                                                               \
    static FRAME void *function(void *argument)                                                    \
    {                                                                                              \
        name_thread(name);                                                                         \
        CALL(call);                                                                                \
        return argument;                                                                           \
    }

static FRAME void wait_for_work(void)
{
    static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&queue_lock);
    for (;;)
        pthread_cond_wait(&queue_filled, &queue_lock);
}

static FRAME void contend(void)
{
    for (unsigned turn = 0;; turn++) {
        /* Both orders occur, but never at once, so that stale owners would form a cycle. */
        pthread_mutex_lock(&recursive_lock);
        pthread_mutex_lock(turn & 1 ? &accounts_lock : &journal_lock);
        pthread_mutex_lock(turn & 1 ? &journal_lock : &accounts_lock);
        if (turn % 16 == 0)
            usleep(50); /* so that waiters pile up even on one CPU */
        pthread_mutex_unlock(&accounts_lock);
        pthread_mutex_unlock(&journal_lock);
        pthread_mutex_unlock(&recursive_lock);
        pthread_mutex_t *lock = turn & 2 ? &accounts_lock : &journal_lock;
        pthread_mutex_lock(lock);
        for (int i = 0; i < 2000; i++)
            KEEP(0);
        pthread_mutex_unlock(lock);
    }
}

static FRAME void spin(void)
{
    for (;;)
        KEEP(0);
}

static FRAME void tick(void)
{
    /* With enough work in between that it cannot pass for the cost of being stopped. */
    for (;;) {
        for (int i = 0; i < 300000; i++)
            KEEP(&i);
        usleep(2000);
    }
}

THREAD(on_mutex, "mutex", pthread_mutex_lock(argument))
THREAD(on_recursive, "recursive", pthread_mutex_lock(&recursive_lock))
THREAD(on_robust, "robust", pthread_mutex_lock(&robust_lock))
THREAD(on_inheriting, "inheriting", pthread_mutex_lock(&inheriting_lock))
THREAD(on_heap, "heap", pthread_mutex_lock(argument))
THREAD(reader, "reader", pthread_rwlock_rdlock(&written_lock))
THREAD(writer, "writer", pthread_rwlock_wrlock(&written_lock))
THREAD(after_readers, "after-readers", pthread_rwlock_wrlock(&shared_lock))
THREAD(joiner, "joiner", pthread_join(main_thread, NULL))
THREAD(on_semaphore, "semaphore", sem_wait(&tickets))
THREAD(on_stdio, "stdio", flockfile(stderr))
THREAD(idle, "idle", wait_for_work())
THREAD(teller, "teller", pthread_mutex_lock(&accounts_lock))
THREAD(contender, "contender", contend())
THREAD(spinner, "spinner", spin())
THREAD(ticker, "ticker", tick())

static FRAME void *audit(void *unused)
{
    name_thread("audit");
    pthread_mutex_lock(&journal_lock);
    pthread_barrier_wait(&in_position);
    if (patient)
        pthread_mutex_timedlock(&accounts_lock, &(struct timespec){.tv_sec = time(NULL) + 3600});
    else
        CALL(pthread_mutex_lock(&accounts_lock)); /* in audit */
    return unused;
}

static FRAME void transfer(void)
{
    pthread_barrier_wait(&in_position);
    ready();
    CALL(pthread_mutex_lock(&journal_lock)); /* in transfer */
}

static FRAME void on_signal(int number)
{
    (void)number;
    PARK();
}

static void init_mutex(pthread_mutex_t *mutex, int (*set)(pthread_mutexattr_t *, int), int value)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    CHECK(set(&attributes, value) == 0 && pthread_mutex_init(mutex, &attributes) == 0);
}

static void start_many(void *(*function)(void *), int count)
{
    while (count-- > 0)
        start_worker(function);
}

static void hold_everything(void)
{
    pthread_mutex_t *heap_lock = calloc(1, sizeof(pthread_mutex_t));
    pthread_mutex_t *mutexes[] = {&accounts_lock, &recursive_lock, &robust_lock, &inheriting_lock,
                                  heap_lock};
    void *(*waiters[])(void *) = {on_mutex, on_recursive, on_robust, on_inheriting, on_heap};
    for (int i = 0; i < 5; i++) {
        pthread_mutex_lock(mutexes[i]);
        start_thread_with(waiters[i], mutexes[i]);
    }
    pthread_rwlock_wrlock(&written_lock);
    pthread_rwlock_rdlock(&shared_lock);
    flockfile(stderr);
    sem_init(&tickets, 0, 0);
    void *(*others[])(void *) = {reader,       writer,   after_readers, joiner,
                                 on_semaphore, on_stdio, idle};
    for (int i = 0; i < 7; i++)
        start_worker(others[i]);
}

/* Two processes, each with one of two mutexes in shared memory. */
static void deadlock_with_child(void)
{
    pthread_mutex_t *locks = mmap(NULL, 2 * sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE,
                                  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 2; i++)
        init_mutex(&locks[i], pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
    pthread_mutex_lock(&locks[0]);
    if (fork() == 0) {
        allow_tracing();
        pthread_mutex_lock(&locks[1]);
        CALL(pthread_mutex_lock(&locks[0]));
    }
    while (pthread_mutex_trylock(&locks[1]) == 0) {
        pthread_mutex_unlock(&locks[1]);
        usleep(1000);
    }
    ready();
    CALL(pthread_mutex_lock(&locks[1]));
}

int main(int argc, char **argv)
{
    const char *scene = argv[1];
    const int count = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    main_thread = pthread_self();
    pthread_barrier_init(&in_position, NULL, 2);
    init_mutex(&recursive_lock, pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
    init_mutex(&robust_lock, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
    init_mutex(&inheriting_lock, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
    patient = strcmp(scene, "timed") == 0;
    if (strcmp(scene, "cycle") == 0 || patient) {
        pthread_mutex_lock(&accounts_lock);
        start_many(idle, count);
        start_worker(audit);
        start_many(teller, 3);
        CALL(transfer());
    } else if (strcmp(scene, "owners") == 0) {
        hold_everything();
    } else if (strcmp(scene, "self") == 0 || strcmp(scene, "exited") == 0) {
        if (*scene == 's')
            pthread_mutex_lock(&accounts_lock);
        else
            pthread_join(start_worker(teller), NULL);
        ready();
        CALL(pthread_mutex_lock(&accounts_lock));
    } else if (strcmp(scene, "join") == 0) {
        pthread_rwlock_wrlock(&written_lock);
        const pthread_t thread = start_worker(reader);
        ready();
        CALL(pthread_join(thread, NULL));
    } else if (strcmp(scene, "shared") == 0) {
        deadlock_with_child();
    } else if (strcmp(scene, "handler") == 0) {
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
        raise(SIGUSR1);
    } else if (strcmp(scene, "contended") == 0) {
        start_many(contender, count);
    } else {
        start_many(idle, count);
        start_many(spinner, strcmp(scene, "busy") == 0);
        start_many(ticker, strcmp(scene, "busy") == 0);
    }
    PARK();
}
