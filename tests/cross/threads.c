/* Seven threads, each in a place that is hard to unwind from on some CPU. stacks.py knows the
 * true call chain of each. */
#include "../targets/target.h"

/* With MIXED_MODES every chain passes from Thumb code to ARM code and back. */
#ifdef MIXED_MODES
#define OTHER_MODE __attribute__((target("arm")))
#else
#define OTHER_MODE
#endif

static pthread_mutex_t held_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t condition_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static _Atomic int arrived;
static volatile int stop;
int answer;

/* Leaves return addresses behind in the stack, for a careless search to find. */
FRAME static void litter(int depth)
{
    char text[40];
    snprintf(text, sizeof text, "%d", depth);
    if (depth > 0)
        CALL(litter(depth - 1));
    KEEP(text);
}

FRAME OTHER_MODE static void enter(const char *name, void (*place)(void))
{
    char untouched[256];
    KEEP(untouched);
    name_thread(name);
    CALL(place());
}

FRAME static void in_mutex(void)
{
    arrived++;
    CALL(pthread_mutex_lock(&held_lock));
}

FRAME static void in_condition(void)
{
    pthread_mutex_lock(&condition_lock);
    arrived++;
    while (!stop)
        pthread_cond_wait(&never, &condition_lock);
}

FRAME static void in_sleep(void)
{
    arrived++;
    CALL(sleep(100000));
}

FRAME static int compare(const void *left, const void *right)
{
    arrived++;
    CALL(pause());
    return *(const int *)left - *(const int *)right;
}

FRAME static void in_qsort(void)
{
    int pair[] = {2, 1};
    CALL(qsort(pair, 2, sizeof *pair, compare));
}

FRAME static void on_signal(int number)
{
    (void)number;
    arrived++;
    CALL(pause());
}

FRAME static void in_signal(void)
{
    signal(SIGUSR1, on_signal);
    CALL(raise(SIGUSR1));
}

FRAME static void spin(void)
{
    while (!stop)
        ;
}

FRAME static void in_leaf(void)
{
    /* An emulated machine is slow enough without sharing a CPU equally with this loop. */
    CHECK(nice(10) != -1);
    arrived++;
    CALL(spin());
}

#define THREAD(name)                                                                               \
    FRAME static void *name##_thread(void *unused)                                                 \
    {                                                                                              \
        litter(4);                                                                                 \
        CALL(enter(#name, in_##name));                                                             \
        return unused;                                                                             \
    }

THREAD(mutex)
THREAD(condition)
THREAD(sleep)
THREAD(qsort)
THREAD(signal)
THREAD(leaf)

FRAME static void in_join(void)
{
    pthread_mutex_lock(&held_lock);
    pthread_t first = start_worker(mutex_thread);
    start_worker(condition_thread);
    start_worker(sleep_thread);
    start_worker(qsort_thread);
    start_worker(signal_thread);
    start_worker(leaf_thread);
    while (arrived < 6)
        usleep(1000);
    usleep(50000);
    ready();
    CALL(pthread_join(first, NULL));
}

int main(void)
{
    pthread_attr_t small_stacks;
    pthread_attr_init(&small_stacks);
    pthread_attr_setstacksize(&small_stacks, 256 << 10);
    pthread_setattr_default_np(&small_stacks);
    answer = 42;
    litter(4);
    CALL(enter("join", in_join));
    return 0;
}
