#include "base/pool.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/system_calls.h"
#include "base/watchdog.h"

#define CHECK_PERIOD (10 * MILLISECOND)
#define SLOW_CALL (20 * MILLISECOND)
#define STUCK_CALL SECOND
enum { MAX_THREADS = 128, MAX_ATTEMPTS = 4, SPARE_SCRATCHES = 4, THREAD_STACK = 512 << 10 };

/* A runner's `calls` is its heartbeat, and is odd during a call. It never counts up to this value.
 */
#define ABANDONED UINT_MAX

struct pool {
    struct pool_job *job;
    size_t count;
    atomic_size_t next;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct runner *runners[MAX_THREADS];
    size_t runner_count;
};

struct runner {
    struct pool *pool; /* gone once the runner is abandoned */
    struct pool_job *job;
    pthread_t thread;
    atomic_uint calls;
    atomic_bool cancelled, in_item, mostly_asleep;
    _Atomic(atomic_bool *) blame;
    _Atomic pid_t child, nudged;
    size_t index;
    unsigned attempt;
    bool finished;
    struct watchdog watchdog; /* only the supervisor uses it */
};

static _Thread_local struct runner *this_runner;
static _Thread_local jmp_buf *way_out;
static _Thread_local uint8_t *scratch;
/* Threads are short-lived, and each would otherwise take page faults for a buffer of its own. */
static _Atomic(uint8_t *) spare_scratch[SPARE_SCRATCHES];
static atomic_bool cancel_requested, lost_threads, threads_only;
static atomic_uint abandoned_threads; /* that have not ended yet */

size_t cpu_count(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (size_t)CPU_COUNT(&cpus) : 1;
}

uint8_t *pool_scratch(void)
{
    for (size_t i = 0; !scratch && i < SPARE_SCRATCHES; i++)
        scratch = atomic_exchange(&spare_scratch[i], NULL);
    if (!scratch) {
        scratch = mmap(NULL, POOL_SCRATCH_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                       -1, 0);
        if (scratch == MAP_FAILED) {
            complain("out of memory");
            _exit(1);
        }
    }
    return scratch;
}

void pool_cancel(void)
{
    cancel_requested = true;
}

bool pool_lost_threads(void)
{
    return lost_threads;
}

bool pool_await_abandoned(struct deadline deadline)
{
    while (abandoned_threads && !deadline_passed(deadline))
        clock_sleep(MILLISECOND);
    return !abandoned_threads;
}

/* Raises the heartbeat, unless the supervisor has just abandoned this thread. */
static void advance(unsigned step)
{
    unsigned calls = this_runner->calls;
    if (calls == ABANDONED ||
        !atomic_compare_exchange_strong(&this_runner->calls, &calls, (calls + step) & INT_MAX))
        longjmp(*way_out, 1);
}

void pool_call_begin(void)
{
    if (!this_runner)
        return;
    if (this_runner->cancelled) {
        lost_threads = true;
        longjmp(*way_out, 1);
    }
    advance(1);
}

void pool_call_end(void)
{
    if (this_runner)
        advance(1);
}

void pool_expect_long_wait(void)
{
    /* Without a patience, a runner is never abandoned outside a call, so its pool still exists. */
    if (this_runner && !this_runner->job->patience &&
        !atomic_exchange(&this_runner->mostly_asleep, true))
        pthread_cond_signal(&this_runner->pool->changed);
}

void pool_beat(void)
{
    if (this_runner)
        advance(2);
}

atomic_bool *pool_blame(atomic_bool *stuck)
{
    return this_runner ? atomic_exchange(&this_runner->blame, stuck) : NULL;
}

/* Runs one item. False if the thread was abandoned or cancelled meanwhile. */
static bool run_item(struct pool_job *job, size_t index)
{
    jmp_buf here;
    way_out = &here;
    const bool whole = setjmp(here) == 0 ? (job->run(job, index), true) : false;
    way_out = NULL;
    return whole;
}

static void release_scratch(void)
{
    for (size_t i = 0; scratch && i < SPARE_SCRATCHES; i++)
        scratch = atomic_exchange(&spare_scratch[i], scratch);
    if (scratch)
        munmap(scratch, POOL_SCRATCH_SIZE);
}

static bool start_thread(pthread_t *thread, void *(*body)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    const int status = pthread_create(thread, &attributes, body, argument);
    pthread_attr_destroy(&attributes);
    return status == 0;
}

struct apart {
    struct runner *runner;
    struct pool_job *job;
    bool whole;
};

static void *apart_main(void *argument)
{
    struct apart *apart = argument;
    this_runner = apart->runner;
    apart->whole = run_item(apart->job, 0);
    release_scratch();
    return NULL;
}

static void run_on_thread(struct apart *apart)
{
    pthread_t thread;
    if (start_thread(&thread, apart_main, apart))
        pthread_join(thread, NULL);
}

/* The child borrows this thread's memory, thread-local data included, while the thread sleeps. The
 * supervisor kills it only inside a call, where it holds no lock. */
static __attribute__((noinline)) void run_in_process(struct apart *apart)
{
    const pid_t parent = getpid();
    const pid_t child = vfork(); // NOLINT(*vfork*): sharing memory is the point
    if (child == 0) {
        // NOLINTBEGIN(*Vfork*)
        apart->runner->child = getpid();
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
            apart->whole = run_item(apart->job, 0);
        _exit(0);
        // NOLINTEND(*Vfork*)
    }
    apart->runner->child = 0;
    apart->runner->nudged = 0;
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
}

void pool_stay_in_process(void)
{
    threads_only = true;
}

void pool_run_apart(struct pool_job *job, bool killable)
{
    struct apart apart = {this_runner, job, true};
    jmp_buf *own_way_out = way_out;
    if (killable && this_runner && !threads_only)
        run_in_process(&apart);
    else
        run_on_thread(&apart);
    way_out = own_way_out;
    if (this_runner && (!apart.whole || this_runner->calls == ABANDONED))
        longjmp(*way_out, 1);
    /* A child that someone else killed in a call could not end it. Left open, that call would have
     * this thread timed between its later calls, and never during them. */
    if (this_runner && this_runner->calls % 2)
        pool_call_end();
}

void pool_nudge_when_slow(bool wanted)
{
    if (this_runner)
        this_runner->nudged = wanted ? system_thread_id() : 0;
}

static bool begin_item(struct runner *runner)
{
    runner->in_item = !runner->cancelled;
    return runner->in_item;
}

/* Between items the thread uses the pool, so it must not be abandoned there. False if it has been.
 */
static bool end_item(struct runner *runner)
{
    runner->in_item = false;
    unsigned calls = runner->calls;
    return calls != ABANDONED &&
           atomic_compare_exchange_strong(&runner->calls, &calls, ((calls | 1) + 1) & INT_MAX);
}

static void *runner_main(void *argument)
{
    struct runner *runner = argument;
    struct pool *pool = runner->pool;
    this_runner = runner;
    /* A signal must not go to a thread that is stuck, least of all that of Ctrl-C or Ctrl-Z. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);

    while (begin_item(runner) && run_item(runner->job, runner->index) && end_item(runner)) {
        runner->blame = NULL;
        runner->attempt = 0;
        runner->mostly_asleep = false;
        runner->index = pool->next++;
        if (runner->index >= pool->count)
            break;
    }
    release_scratch();
    if (!end_item(runner)) {
        abandoned_threads--;
        return NULL;
    }
    pthread_mutex_lock(&pool->lock);
    runner->finished = true;
    pthread_cond_signal(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static void start_runner(struct pool *pool, size_t index, unsigned attempt)
{
    if (index >= pool->count)
        return;
    struct runner *runner = ALLOCATE(struct runner, 1);
    runner->pool = pool;
    runner->job = pool->job;
    runner->index = index;
    runner->attempt = attempt;
    if (start_thread(&runner->thread, runner_main, runner)) {
        pool->runners[pool->runner_count++] = runner;
        return;
    }
    /* A machine that is out of threads still gets its dump, but nothing can give up on it. */
    free(runner);
    pool->job->run(pool->job, index);
}

/* Returns for how long the runner has shown no progress at a point where it is timed. */
static int64_t time_stuck(struct runner *runner)
{
    const unsigned calls = runner->calls;
    const int64_t silence = watchdog_silence(&runner->watchdog, calls);
    if (calls % 2 || (runner->job->patience && runner->in_item))
        return silence;
    watchdog_reset(&runner->watchdog);
    return 0;
}

static bool abandon(struct runner *runner)
{
    unsigned calls = runner->watchdog.heartbeat;
    if (!atomic_compare_exchange_strong(&runner->calls, &calls, ABANDONED))
        return false;
    abandoned_threads++;
    runner->job->abandoned = true;
    const pid_t child = runner->child;
    if (child)
        kill(child, SIGKILL);
    pthread_detach(runner->thread);
    lost_threads = true;
    return true;
}

/* Retires finished and stuck runners. Returns how many of the rest are making progress. */
static size_t supervise(struct pool *pool, bool cancelled)
{
    const int64_t patience = pool->job->patience ? pool->job->patience : STUCK_CALL;
    size_t active = 0;
    for (size_t i = pool->runner_count; i-- > 0;) {
        struct runner *runner = pool->runners[i];
        const int64_t waited = time_stuck(runner);
        runner->cancelled = cancelled;
        if (runner->finished) {
            pthread_join(runner->thread, NULL);
            pool->runners[i] = pool->runners[--pool->runner_count];
            free(runner);
        } else if (waited >= (cancelled ? CHECK_PERIOD : patience) && abandon(runner)) {
            /* The runner is never freed: its thread may wake at any time. */
            pool->runners[i] = pool->runners[--pool->runner_count];
            atomic_bool *blame = runner->blame;
            if (blame)
                *blame = true;
            if (blame && !cancelled && !pool->job->patience && runner->attempt + 1 < MAX_ATTEMPTS)
                start_runner(pool, runner->index, runner->attempt + 1);
        } else {
            active += waited < SLOW_CALL && !runner->mostly_asleep;
            const pid_t nudged = runner->nudged, child = runner->child;
            if (waited && nudged)
                system_signal_thread(child ? child : getpid(), nudged, POOL_NUDGE);
        }
    }
    return active;
}

static void wait_for_change(struct pool *pool)
{
    const int64_t until = clock_now() + CHECK_PERIOD;
    const struct timespec time = {(time_t)(until / SECOND), (long)(until % SECOND)};
    pthread_cond_timedwait(&pool->changed, &pool->lock, &time);
}

static void init_monotonic_condition(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool pool_run(struct pool_job *job, size_t count, struct deadline deadline)
{
    if (count == 0)
        return true;
    /* Ctrl-Z would freeze us together with whatever we hold. Jobs with a patience hold nothing, and
     * may wait long for a reader or a disk. */
    sigset_t stops, old_mask;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTSTP);
    sigaddset(&stops, SIGTTIN);
    sigaddset(&stops, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, job->patience ? NULL : &stops, &old_mask);

    struct pool pool = {.job = job, .count = count, .lock = PTHREAD_MUTEX_INITIALIZER};
    init_monotonic_condition(&pool.changed);
    const size_t wanted = job->most_threads ? job->most_threads : cpu_count();
    bool cancelled = false;
    pthread_mutex_lock(&pool.lock);
    do {
        if (job->tick)
            job->tick(job);
        cancelled = cancelled || cancel_requested || deadline_passed(deadline);
        size_t active = supervise(&pool, cancelled);
        for (;
             !cancelled && active < wanted && pool.next < count && pool.runner_count < MAX_THREADS;
             active++)
            start_runner(&pool, pool.next++, 0);
        if (pool.runner_count)
            wait_for_change(&pool);
    } while (pool.runner_count || (!cancelled && pool.next < count));
    pthread_mutex_unlock(&pool.lock);
    pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
    return !cancelled;
}
