/* usage: running duty|deep|deep-calls|two-locks|crowd COUNT|deep-sleepers COUNT
 *        running plugins|plugins-slow|plugins-napping|plugins-handed A.so B.so
 * Threads that are seldom or never asleep. */
#include "target.h"

#include <dlfcn.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <time.h>

static long now_us(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (long)(time.tv_sec % 1000) * 1000000 + time.tv_nsec / 1000;
}

static FRAME void compute(long microseconds)
{
    for (const long start = now_us(); labs(now_us() - start) < microseconds;)
        for (volatile int i = 0; i < 4000; i++)
            continue;
}

/* Time without a CPU ends one step at most, so the work stays the same on a busy machine. */
static FRAME void compute_in_steps(void)
{
    for (int step = 0; step < 60; step++)
        compute(100);
}

static FRAME void serve(void)
{
    const int events = epoll_create1(0);
    for (ready();; compute_in_steps())
        if (epoll_wait(events, &(struct epoll_event){0}, 1, 1) != 0)
            dprintf(1, "short\n");
}

static volatile long spinning;

static FRAME void *spin(void *unused)
{
    __sync_fetch_and_add(&spinning, 1);
    for (;;)
        compute(1000);
    return unused;
}

static FRAME void descend(int depth, volatile int in_calls)
{
    static char bytes[8 << 20];
    char room[4096];
    KEEP(room);
    if (depth)
        CALL(descend(depth - 1, in_calls));
    for (ready(); in_calls;)
        if (syscall(SYS_getrandom, bytes, sizeof bytes, 0) != sizeof bytes)
            dprintf(1, "short\n");
    CALL(spin(NULL));
}

static FRAME void sleep_deep(int depth)
{
    char room[4096] = {0};
    KEEP(room);
    if (depth)
        CALL(sleep_deep(depth - 1));
    __sync_fetch_and_add(&spinning, 1);
    pause();
}

static FRAME void *deep_sleeper(void *unused)
{
    CALL(sleep_deep(250));
    return unused;
}

static FRAME void wait_for_each(void)
{
    static pthread_mutex_t first_lock = PTHREAD_MUTEX_INITIALIZER,
                           second_lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_t *locks[] = {&first_lock, &second_lock};
    pthread_mutex_lock(&first_lock);
    pthread_mutex_lock(&second_lock);
    ready();
    for (volatile unsigned turn = 0;; turn++) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += (until.tv_nsec + 50000000) / 1000000000;
        until.tv_nsec = (until.tv_nsec + 50000000) % 1000000000;
        pthread_mutex_timedlock(locks[turn % 2], &until);
    }
}

typedef void plugin_entry(void (*work)(long));

static void (*plugin_work)(long) = compute;
static plugin_entry *handed;

static FRAME void nap_for(long microseconds)
{
    CALL(usleep((useconds_t)microseconds));
}

static FRAME void compute_longer(long microseconds)
{
    CALL(compute(10 * microseconds));
}

/* The caller on the stack tells which plugin is really loaded. */
static FRAME void host_red(plugin_entry *enter)
{
    CALL(enter(plugin_work));
}

static FRAME void host_blue(plugin_entry *enter)
{
    CALL(enter(plugin_work));
}

static void (*const hosts[])(plugin_entry *) = {host_red, host_blue};
static sem_t is_loaded, has_run;

/* It runs the plugins that another thread loads. */
static void *run_handed(void *unused)
{
    for (int turn = 0; sem_wait(&is_loaded) == 0; turn ^= 1) {
        hosts[turn](handed);
        sem_post(&has_run);
    }
    return unused;
}

static FRAME void swap_plugins(const char *kind, char **paths)
{
    const int hands_over = strcmp(kind, "plugins-handed") == 0;
    if (strcmp(kind, "plugins-napping") == 0)
        plugin_work = nap_for;
    if (strcmp(kind, "plugins-slow") == 0)
        plugin_work = compute_longer;
    CHECK(sem_init(&is_loaded, 0, 0) == 0 && sem_init(&has_run, 0, 0) == 0);
    if (hands_over)
        start_worker(run_handed);
    ready();
    for (int turn = 0;; turn ^= 1) {
        void *plugin = dlopen(paths[turn], RTLD_NOW);
        CHECK(plugin);
        handed = (plugin_entry *)dlsym(plugin, "enter");
        if (hands_over)
            CHECK(sem_post(&is_loaded) == 0 && sem_wait(&has_run) == 0);
        else
            hosts[turn](handed);
        dlclose(plugin);
    }
}

int main(int count, char **words)
{
    CHECK(count > 1);
    if (strcmp(words[1], "duty") == 0)
        CALL(serve());
    if (count == 2 && strncmp(words[1], "deep", 4) == 0)
        CALL(descend(100, words[1][4]));
    if (strcmp(words[1], "two-locks") == 0)
        CALL(wait_for_each());
    if (count == 3) {
        for (long i = strtol(words[2], NULL, 10); i > 0; i--)
            start_worker(strcmp(words[1], "crowd") == 0 ? spin : deep_sleeper);
        while (spinning < strtol(words[2], NULL, 10))
            usleep(1000);
        PARK();
    }
    CHECK(count == 4);
    CALL(swap_plugins(words[1], words + 2));
}
