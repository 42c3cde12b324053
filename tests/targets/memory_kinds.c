/* usage: memory_kinds forked [MIB] | fiber FILE [unlinked] | POOL [FILE]
 * Memory that reading could change. Each form prints the pid to look at after "ready".
 *
 * forked  fills `table` and a deep stack, and shares both with a child.
 * fiber   keeps `table` and a fiber's stack in a shared mapping of FILE.
 * POOL    is anonymous, sysv, memfd, named or private. It maps 256 MiB of that kind as `table`, and
 *         three pages get a value: from this process, from one that sleeps on, and from one that
 *         exits. */
#include "target.h"

#include <fcntl.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <ucontext.h>

enum { MIB = 1 << 20, POOL = 256 * MIB, DEPTH = 2000 };
enum { OWN_INDEX = 0, SLEEPER_INDEX = 20000000, LEAVER_INDEX = 40000000 };

int *table;

static INLINE void park(void)
{
    allow_tracing();
    dprintf(1, "ready %d\n", getpid());
    CALL(pause());
}

static void fill(size_t size)
{
    for (size_t i = 0; i < size / sizeof *table; i++)
        table[i] = (int)i + 1;
}

FRAME static void descend(int depth)
{
    char bulk[1000];
    KEEP(memset(bulk, 1, sizeof bulk));
    if (depth)
        CALL(descend(depth - 1));
    else if (fork() == 0)
        park();
    pause();
}

FRAME static void in_fiber(void)
{
    park();
}

static int make_file(const char *path, size_t size)
{
    const int file = path ? open(path, O_RDWR | O_CREAT, 0600) : memfd_create("pool", 0);
    CHECK(file >= 0 && ftruncate(file, (off_t)size) == 0);
    return file;
}

static int *map(size_t size, int flags, int file)
{
    int *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, file, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static void run_fiber(const char *path, int unlinked)
{
    table = map(MIB, MAP_SHARED, make_file(path, MIB));
    CHECK(!unlinked || unlink(path) == 0);
    fill(MIB);
    ucontext_t fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = (char *)table + MIB / 2, .ss_size = MIB / 2};
    makecontext(&fiber, in_fiber, 0);
    setcontext(&fiber);
}

static int *map_pool(const char *kind, const char *path)
{
    if (strcmp(kind, "anonymous") == 0)
        return map(POOL, MAP_SHARED | MAP_ANONYMOUS, -1);
    if (strcmp(kind, "sysv") == 0) {
        const int id = shmget(IPC_PRIVATE, POOL, 0600);
        int *memory = shmat(id, NULL, 0);
        CHECK(id >= 0 && shmctl(id, IPC_RMID, NULL) == 0);
        return memory;
    }
    const int file = make_file(path, POOL);
    int *memory = map(POOL, MAP_SHARED, file);
    if (strcmp(kind, "private") == 0)
        table = map(POOL, MAP_PRIVATE, file);
    if (path)
        close(file);
    return memory;
}

static void share_pool(const char *kind, const char *path)
{
    volatile int *pool = map_pool(kind, path);
    table = table ? table : (int *)pool;
    table[OWN_INDEX] = 1;
    int touched[2];
    CHECK(pipe(touched) == 0);
    if (fork() == 0) {
        pool[SLEEPER_INDEX] = 2;
        close(touched[1]);
        pause();
    }
    if (fork() == 0) {
        pool[LEAVER_INDEX] = 3;
        _exit(0);
    }
    close(touched[1]);
    CHECK(read(touched[0], &(char){0}, 1) == 0 && wait(NULL) > 0);
    if (table != pool)
        munmap((void *)pool, POOL);
    park();
}

int main(int count, char **words)
{
    CHECK(count > 1);
    if (strcmp(words[1], "forked") == 0) {
        const size_t size = (count > 2 ? strtoul(words[2], NULL, 10) : 64) * MIB;
        table = map(size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
        fill(size);
        descend(DEPTH);
    }
    if (strcmp(words[1], "fiber") == 0)
        run_fiber(words[2], count > 3);
    share_pool(words[1], words[2]);
    return 0;
}
