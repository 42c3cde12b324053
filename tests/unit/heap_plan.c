/* A heap plan comes from a worker, which is not trusted. The plans here are for this test's own
 * memory. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/heap_copy.h"
#include "capture/trap.h"
#include "expect.h"
#include "worker/protocol/messages.h"

enum { PAGES = 1024, SPARE_READS = 48 };

static struct live_process live;
static struct process process = {.space.source = &live.source};
static struct remote remote;
static struct heap_plan *plan;
static uint8_t *area;

static uint64_t page(size_t number)
{
    return (uintptr_t)(area + number * SMALLEST_PAGE);
}

static void link_page(size_t from, size_t to)
{
    const uintptr_t address = (uintptr_t)page(to);
    memcpy(area + from * SMALLEST_PAGE, &address, sizeof address);
}

/* A copy may also end early for want of time, so this takes the fullest of several. */
static size_t count_copied(void)
{
    size_t most = 0;
    for (int i = 0; i < 20; i++) {
        AUTO_HEAP_COPY struct heap_copy copy = heap_copy_prepare(&process, process.threads);
        heap_copy_fill(&copy, &remote);
        EXPECT(copy.reads <= plan->count + SPARE_READS);
        most = max_u64(most, copy.count);
    }
    *plan = (struct heap_plan){0};
    return most;
}

static void test_forbidden_pages(void)
{
    live.devices = &(struct range){page(1), page(2)};
    live.device_count = 1;
    EXPECT(mprotect(area + 2 * SMALLEST_PAGE, SMALLEST_PAGE, PROT_NONE) == 0);
    const uint64_t wanted[] = {page(0), page(1), page(2), 0, UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        heap_plan_add(plan, wanted[i]);
    EXPECT(count_copied() == 1);
    link_page(0, 1);
    plan->trail.start = page(0);
    EXPECT(count_copied() == 1);
    live.device_count = 0;
}

static void test_trails(void)
{
    for (size_t i = 3; i + 1 < PAGES; i++)
        link_page(i, i + 1);
    plan->trail.start = page(3);
    EXPECT(count_copied() == SPARE_READS);
    /* Each turn of this circle asks for an unreadable page. */
    link_page(1, 1);
    plan->trail = (struct heap_trail){.start = page(1), .size = SMALLEST_PAGE};
    EXPECT(count_copied() == 1);
    link_page(3, 3);
    plan->trail.start = page(3);
    EXPECT(count_copied() == 1);
}

static void ignore(int number)
{
    (void)number;
}

static void test_signals(void)
{
    static const int caught[] = {SIGURG, SIGWINCH, SIGCHLD, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        signal(caught[i], ignore);
    for (int number = 0; number <= UINT8_MAX; number++) {
        plan->signal.number = (uint8_t)number;
        EXPECT(trap_has_signal(&remote, process.pid) ==
               (number == SIGURG || number == SIGWINCH || number == SIGCHLD));
    }
}

static bool is_accepted(uint64_t thread_number, enum heap_offer offer, uint64_t count)
{
    AUTO_BUFFER struct buffer message = {0};
    const uint64_t head[] = {thread_number, 0, 0, 0, 0, 0, 0, count};
    for (size_t i = 0; i < COUNT_OF(head); i++)
        buffer_add_varint(&message, head[i]);
    for (uint64_t i = 0; i < count; i++)
        buffer_add_varint(&message, i * SMALLEST_PAGE);
    buffer_add_varint(&message, 0);
    struct thread thread = {.heap_offer = offer};
    struct reader in = {buffer_span(&message), false};
    const bool has_plan =
        decode_heap_plans(&in, &(struct process){.threads = &thread, .thread_count = 1});
    free(thread.heap_plan);
    return has_plan && !in.failed;
}

static void test_messages(void)
{
    EXPECT(is_accepted(1, OFFER_IF_NEEDED, HEAP_PLAN_MOST_PAGES));
    EXPECT(!is_accepted(1, OFFER_IF_NEEDED, HEAP_PLAN_MOST_PAGES + 1));
    EXPECT(!is_accepted(1, OFFER_NONE, 1));
    EXPECT(!is_accepted(2, OFFER_IF_NEEDED, 1));
}

int main(void)
{
    area = mmap(NULL, PAGES * SMALLEST_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                -1, 0);
    if (!EXPECT(area != MAP_FAILED))
        return 1;
    process.arch = arch_host();
    process.pid = live.source.tid = getpid();
    plan = ALLOCATE(struct heap_plan, 1);
    live_thread(&process, live_add_thread(&process, process.pid))->past.heap_plan = plan;
    remote_init(&remote, &process, openat(AT_FDCWD, "/proc/self/task", O_RDONLY | O_DIRECTORY));
    test_forbidden_pages();
    test_trails();
    test_signals();
    test_messages();
    return expect_failures != 0;
}
