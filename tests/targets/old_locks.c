/* usage: old_locks WAKE-UPS. Threads that wait for rwlocks, a condition variable and a barrier. In
 * an old glibc a futex's value counts wake-ups, so the rwlocks start as if they had had that many.
 */
#include "target.h"

static pthread_rwlock_t written_lock, shared_lock;
static pthread_mutex_t queue_lock;
static pthread_cond_t queue_filled;
static pthread_barrier_t in_position;

#define THREAD(name, call)                                                                         \
    static FRAME void *name(void *argument)                                                        \
    {                                                                                              \
        name_thread(#name);                                                                        \
        CALL(call);                                                                                \
        return argument;                                                                           \
    }

THREAD(reader, pthread_rwlock_rdlock(&written_lock))
THREAD(writer, pthread_rwlock_wrlock(&written_lock))
THREAD(after_readers, pthread_rwlock_wrlock(&shared_lock))
THREAD(idle, (pthread_mutex_lock(&queue_lock), pthread_cond_wait(&queue_filled, &queue_lock)))
THREAD(early, pthread_barrier_wait(&in_position))

int main(int argc, char **argv)
{
    enum { READERS_FUTEX = 2, WRITERS_FUTEX = 3 };
    unsigned words[sizeof(pthread_rwlock_t) / sizeof(unsigned)] = {0};
    words[READERS_FUTEX] = words[WRITERS_FUTEX] = (unsigned)strtoul(argv[argc - 1], NULL, 10);
    memcpy(&written_lock, words, sizeof words);
    memcpy(&shared_lock, words, sizeof words);
    pthread_rwlock_wrlock(&written_lock);
    pthread_rwlock_rdlock(&shared_lock);
    pthread_barrier_init(&in_position, NULL, 2);
    void *(*const waiters[])(void *) = {reader, writer, after_readers, idle, early};
    for (size_t i = 0; i < sizeof waiters / sizeof *waiters; i++)
        start_worker(waiters[i]);
    PARK();
}
