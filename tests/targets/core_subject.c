/* usage: core_subject [FEATURE[=NUMBER]]... A process with known values in every kind of memory. */
#include "target.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define MIB ((size_t)1 << 20)
enum { PAGE = 4096 };

int global_value = 7;
int untouched_data[4 * PAGE] = {[2 * PAGE] = 4242};
__thread int local_value;
uint32_t *heap, *secret, *shared, *hidden, *file_data, *vast;
volatile uint32_t first_count;
static pthread_barrier_t in_place;
static const char *library;

static uint32_t *map(size_t size, int flags, int fd)
{
    uint32_t *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                            flags | MAP_NORESERVE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

FRAME static void park(int ticket)
{
    volatile int doubled = 2 * ticket;
    pthread_barrier_wait(&in_place);
    while (doubled)
        pause();
}

FRAME static void *worker(void *unused)
{
    name_thread("worker");
    local_value = 22;
    if (library)
        *((int *(*)(void))dlsym(dlopen(library, RTLD_NOW), "late_address"))() = 33;
    CALL(park(21));
    return unused;
}

FRAME static void handler(int number)
{
    CALL(park(number));
}

FRAME static void *signalled(void *unused)
{
    name_thread("signalled");
    const stack_t stack = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
    CHECK(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
    CALL(raise(SIGUSR1));
    return unused;
}

/* Sleeps with 1, 2, 3... in the widest vector register that the CPU has. */
FRAME static void *vectors(void *unused)
{
    static const int32_t values[16] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
    name_thread("vectors");
    pthread_barrier_wait(&in_place);
#if defined(__x86_64__) || defined(__i386__)
    if (__builtin_cpu_supports("avx512f"))
        __asm__ volatile("vmovdqu32 %0, %%zmm7" : : "m"(values));
    else if (__builtin_cpu_supports("avx"))
        __asm__ volatile("vmovdqu %0, %%ymm7" : : "m"(values));
    else
        __asm__ volatile("movups %0, %%xmm7" : : "m"(values));
#endif
    KEEP(values);
    CALL(pause());
    return unused;
}

static void *tiles(void *unused)
{
    name_thread("tiles");
#ifdef __x86_64__
    /* This is palette 1, with one tile of one row of 64 bytes. */
    static const uint8_t configuration[64] = {[0] = 1, [16] = 64, [48] = 1};
    __asm__ volatile("ldtilecfg %0" : : "m"(configuration));
#endif
    CALL(pause());
    return unused;
}

static int others_are_in_place(void)
{
    glob_t threads;
    CHECK(glob("/proc/self/task/*/stat", 0, NULL, &threads) == 0);
    int all = 1;
    for (size_t i = 0; all && i < threads.gl_pathc; i++) {
        char line[64] = "";
        const int file = open(threads.gl_pathv[i], O_RDONLY);
        all = read(file, line, sizeof line - 1) > 0 &&
              (strstr(line, ") S ") || strstr(line, "(crasher)") || strstr(line, "(counter)"));
        close(file);
    }
    globfree(&threads);
    return all;
}

FRAME static void *crasher(void *unused)
{
    name_thread("crasher");
    while (!others_are_in_place())
        usleep(1000);
    *(volatile int *)unused = 1;
    return unused;
}

FRAME static int overflow(int depth)
{
    volatile char bulk[1000];
    bulk[0] = (char)depth;
    return depth < 0 ? 0 : overflow(depth + 1) + bulk[0];
}

static void *stuck(void *unused)
{
    name_thread("stuck");
    /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): its parent stays in state D. */
    if (vfork() == 0)
        for (;;)
            pause(); /* NOLINT(clang-analyzer-unix.Vfork) */
    return unused;
}

static int nap(void *unused)
{
    (void)unused;
    return usleep(300);
}

/* Goes in and out of state D, as if it waited for a disk. */
static void *dozing(void *unused)
{
    static char stack[1 << 16] __attribute__((aligned(16)));
    name_thread("dozing");
    for (;;)
        waitpid(clone(nap, stack + sizeof stack, CLONE_VM | CLONE_VFORK, NULL), NULL, __WALL);
    return unused;
}

/* At any one moment the two counts, which lie far apart, differ by one at most. */
static void *counter(void *last_count)
{
    name_thread("counter");
    for (;;)
        *(volatile uint32_t *)last_count = ++first_count;
    return NULL;
}

static void *brief(void *unused)
{
    return unused;
}

static void *churn(void *unused)
{
    for (;;)
        pthread_join(start_worker(brief), NULL);
    return unused;
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

static void start_idlers(size_t count)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 16);
    while (count--)
        CHECK(pthread_create(&thread, &attributes, idle, NULL) == 0);
}

static void fill_memory(size_t heap_size)
{
    heap = map(heap_size, MAP_PRIVATE, -1);
    for (size_t i = 0; i < heap_size / sizeof *heap; i++)
        heap[i] = (uint32_t)i + 1;
    *(secret = map(PAGE, MAP_PRIVATE, -1)) = 111;
    *(shared = map(PAGE, MAP_SHARED, -1)) = 222;
    *(hidden = map(PAGE, MAP_PRIVATE, -1)) = 333;
    CHECK(madvise(secret, PAGE, MADV_DONTDUMP) == 0 && mprotect(hidden, PAGE, PROT_NONE) == 0);
}

static void map_vast(size_t size, int flags)
{
    vast = map(size, flags, -1);
    madvise(vast, size, MADV_NOHUGEPAGE);
    vast[size / 2 / sizeof *vast] = 555;
}

/* The mapping's second page is past the end of the file. */
static void map_file(const char *path)
{
    const int fd = open(path, O_RDWR | O_CREAT, 0600);
    CHECK(fd >= 0 && ftruncate(fd, PAGE) == 0);
    *(file_data = map((size_t)2 * PAGE, MAP_SHARED, fd)) = 444;
}

static void split_mappings(size_t count)
{
    char *pages = (char *)map(count * PAGE, MAP_PRIVATE, -1);
    for (size_t i = 0; i < count && mprotect(pages + i * PAGE, PAGE, PROT_READ) == 0;)
        i += 2;
}

static void touch_islands(size_t count)
{
    char *sea = (char *)map(count * 2 * MIB, MAP_PRIVATE, -1);
    madvise(sea, count * 2 * MIB, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < count; i++)
        sea[i * 2 * MIB] = 1;
}

static char **words;

/* The text after "NAME=", "" for a bare NAME, or NULL. */
static const char *feature(const char *name)
{
    const size_t length = strlen(name);
    for (char **word = words + 1; *word; word++)
        if (strncmp(*word, name, length) == 0 && (!(*word)[length] || (*word)[length] == '='))
            return *word + length + ((*word)[length] == '=');
    return NULL;
}

static size_t amount(const char *name)
{
    return feature(name) ? strtoul(feature(name), NULL, 10) : 0;
}

static void add_features(size_t heap_size)
{
    if (feature("untouched"))
        map_vast(amount("untouched") * MIB, MAP_PRIVATE);
    if (feature("untouched-shared"))
        map_vast(amount("untouched-shared") * MIB, MAP_SHARED);
    if (feature("zeros"))
        memset(map(amount("zeros") * MIB, MAP_PRIVATE, -1), 0, amount("zeros") * MIB);
    if (feature("file"))
        map_file(feature("file"));
    if (feature("stuck"))
        start_worker(stuck);
    if (feature("tiles"))
        start_worker(tiles);
    if (feature("dozing"))
        start_worker(dozing);
    if (feature("counter"))
        start_thread_with(counter, heap + heap_size / sizeof *heap - 1);
    if (feature("churn"))
        start_worker(churn);
    if (feature("islands"))
        touch_islands(amount("islands"));
    start_idlers(amount("idlers"));
    if (feature("mappings"))
        split_mappings(amount("mappings"));
}

int main(int count, char **arguments)
{
    (void)count;
    words = arguments;
    library = feature("library");
    global_value = 1234;
    local_value = 11;
    const size_t heap_size = (feature("heap") ? amount("heap") : 1) * MIB;
    fill_memory(heap_size);
    pthread_barrier_init(&in_place, NULL, 4);
    start_worker(worker);
    start_worker(signalled);
    start_worker(vectors);
    /* It ends, but stays in libc's list of threads. */
    start_worker(brief);
    pthread_barrier_wait(&in_place);
    add_features(heap_size);
    usleep(20000);
    if (feature("crash"))
        pthread_join(start_worker(crasher), NULL);
    if (feature("overflow"))
        global_value = overflow(0);
    ready();
    if (feature("main-exits"))
        syscall(SYS_exit, 0);
    CALL(pause());
    return 0;
}
