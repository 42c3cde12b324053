/* Takes a mutex in the file "lock", and keeps it. The second process to run waits for it. */
#include "target.h"

#include <fcntl.h>

int main(void)
{
    const int is_first = access("lock", F_OK) != 0, fd = open("lock", O_RDWR | O_CREAT, 0600);
    CHECK(ftruncate(fd, 4096) == 0);
    pthread_mutex_t *lock = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(lock != MAP_FAILED);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    if (is_first)
        pthread_mutex_init(lock, &attributes);
    else
        ready();
    CALL(pthread_mutex_lock(lock));
    PARK();
}
