// Two threads take two of Abseil's mutexes in opposite orders, and others queue behind them.
// Idle workers wait on a third in each of its three ways, while the main thread ticks.
#include <absl/synchronization/mutex.h>
#include <cstdio>
#include <pthread.h>
#include <thread>
#include <unistd.h>

// NOLINTNEXTLINE(cert-err58-cpp): they throw nothing, and the test needs their symbols.
absl::Mutex accounts, journal, jobs;
static bool has_job;
static pthread_barrier_t all;

__attribute__((noinline)) static void take_both(absl::Mutex *first, absl::Mutex *second)
{
    absl::MutexLock held(first);
    pthread_barrier_wait(&all);
    absl::MutexLock wanted(second);
}

__attribute__((noinline)) static void print_balance()
{
    pthread_barrier_wait(&all);
    absl::ReaderMutexLock wanted(&accounts);
}

template <typename Work> static void start(const char *name, Work work)
{
    std::thread thread(work);
    pthread_setname_np(thread.native_handle(), name);
    thread.detach();
}

int main()
{
    static absl::CondVar job_added;
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    pthread_barrier_init(&all, nullptr, 3);
    start("post", [] { take_both(&accounts, &journal); });
    start("audit", [] { take_both(&journal, &accounts); });
    start("print", print_balance);
    for (int i = 0; i < 2; i++) {
        start("idle", [] { jobs.LockWhen(absl::Condition(&has_job)), jobs.Unlock(); });
        start("idle", [] { jobs.Lock(), jobs.Await(absl::Condition(&has_job)), jobs.Unlock(); });
        start("idle", [] { jobs.Lock(), job_added.Wait(&jobs), jobs.Unlock(); });
    }
    puts("ready");
    fflush(stdout);
    for (;;)
        usleep(200000);
}
