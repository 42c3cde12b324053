/* A small hung program for `make demo`: two threads take two locks in opposite orders. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

static pthread_mutex_t accounts_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t journal_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;
static volatile int entries;

static inline void lock_accounts(void)
{
    pthread_mutex_lock(&accounts_lock);
}

static inline void lock_journal(void)
{
    pthread_mutex_lock(&journal_lock);
}

static void *audit(void *unused)
{
    pthread_setname_np(pthread_self(), "audit");
    lock_journal();
    pthread_barrier_wait(&both_hold_one);
    lock_accounts();
    entries--;
    return unused;
}

__attribute__((noinline)) static void transfer(void)
{
    lock_accounts();
    pthread_barrier_wait(&both_hold_one);
    puts("ready");
    fflush(stdout);
    lock_journal();
    entries++;
}

int main(void)
{
    /* Yama lets only ancestors trace a process. This admits our parent's other children too. */
    prctl(PR_SET_PTRACER, getppid());
    prctl(PR_SET_PDEATHSIG, SIGKILL);

    pthread_t auditor;
    pthread_barrier_init(&both_hold_one, NULL, 2);
    pthread_create(&auditor, NULL, audit, NULL);
    transfer();
    return pthread_join(auditor, NULL);
}
