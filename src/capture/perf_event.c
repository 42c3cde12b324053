#include "capture/perf_event.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/pool.h"

/* A record has at most 64 KiB, of which its header and the registers take some. */
enum { RING_DATA = 64 << 10, SAMPLED_STACK = RING_DATA - 512 };
/* A timer that finds the thread in the kernel just fires again, so it must not fire often. */
#define SHORTEST_USER_PERIOD (400 * MICROSECOND)
#define HURRIED_USER_PERIOD (80 * MICROSECOND)

static int open_event(struct perf_event_attr *attributes, int32_t tid)
{
    enum { ANY_CPU = -1, NO_GROUP = -1 };
    pool_call_begin();
    const long fd =
        syscall(SYS_perf_event_open, attributes, tid, ANY_CPU, NO_GROUP, PERF_FLAG_FD_CLOEXEC);
    pool_call_end();
    return (int)fd;
}

bool perf_event_open_for(struct perf_event *event, int32_t tid, const struct arch *arch,
                         int64_t period, bool with_stack)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = PERF_ATTR_SIZE_VER3,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)period,
        .sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = arch->perf_registers,
        .sample_stack_user = with_stack ? SAMPLED_STACK : 0,
        .disabled = true,
        .wakeup_events = 1,
    };
    *event = (struct perf_event){.fd = open_event(&attributes, tid)};
    if (event->fd < 0 && errno == EACCES) {
        attributes.exclude_kernel = event->user_only = true;
        attributes.sample_period = max_u64(attributes.sample_period, SHORTEST_USER_PERIOD);
        event->fd = open_event(&attributes, tid);
    }
    if (event->fd < 0)
        return false;

    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    event->ring_size = page + (size_t)align_up(RING_DATA, page);
    uint8_t *ring = mmap(NULL, event->ring_size, PROT_READ | PROT_WRITE, MAP_SHARED, event->fd, 0);
    if (ring == MAP_FAILED) {
        close(event->fd);
        /* The kernel says EPERM when this user's locked memory is used up. */
        errno = ENOMEM;
        return false;
    }
    event->ring = ring;
    return true;
}

int perf_event_open_user_timer(int32_t tid, int64_t period)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = PERF_ATTR_SIZE_VER3,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)period,
        .disabled = true,
        .exclude_kernel = true,
    };
    return open_event(&attributes, tid);
}

int perf_event_open_unused(void)
{
    return perf_event_open_user_timer(getpid(), 0);
}

void perf_event_close(struct perf_event *event)
{
    if (!event->ring)
        return;
    munmap(event->ring, event->ring_size);
    close(event->fd);
    event->ring = NULL;
}

static volatile struct perf_event_mmap_page *control_of(const struct perf_event *event)
{
    return (volatile struct perf_event_mmap_page *)(uintptr_t)event->ring;
}

void perf_event_hurry(const struct perf_event *event)
{
    if (event->user_only)
        ioctl(event->fd, PERF_EVENT_IOC_PERIOD, &(uint64_t){HURRIED_USER_PERIOD});
}

bool perf_event_arm(const struct perf_event *event, int samples)
{
    control_of(event)->data_tail = control_of(event)->data_head;
    return ioctl(event->fd, PERF_EVENT_IOC_REFRESH, samples) == 0;
}

/* Copies the next record out of the ring, at whose end it may wrap around. */
static struct span take_record(const struct perf_event *event)
{
    volatile struct perf_event_mmap_page *control = control_of(event);
    const uint64_t tail = control->data_tail, available = control->data_head - tail;
    atomic_thread_fence(memory_order_acquire);
    const uint8_t *data = event->ring + control->data_offset;
    const size_t capacity = (size_t)control->data_size, at = (size_t)(tail % capacity);
    if (!available)
        return (struct span){0};

    const size_t size = min_size(
        available, (size_t)load_integer(data + at + offsetof(struct perf_event_header, size), 2));
    const size_t first = min_size(size, capacity - at);
    memcpy(pool_scratch(), data + at, first);
    memcpy(pool_scratch() + first, data, size - first);
    atomic_thread_fence(memory_order_seq_cst);
    control->data_tail = tail + size;
    return (struct span){pool_scratch(), size};
}

static void parse_sample(struct reader in, const struct arch *arch, struct perf_sample *sample)
{
    const uint64_t abi = reader_integer(&in, 8);
    if (abi != (arch->word_size == 8 ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32))
        return;
    /* Registers take 8 bytes each whatever the word size. */
    const struct span words =
        reader_bytes(&in, 8 * (uint64_t)__builtin_popcountll(arch->perf_registers));
    sample->registers.pc =
        arch_wrap(arch, span_integer(words, 8 * (uint64_t)arch->perf_layout.pc_word, 8));
    for (unsigned number = 0; number < arch->register_count; number++)
        register_set(
            &sample->registers, number,
            arch_wrap(arch,
                      span_integer(words, 8 * (uint64_t)arch->perf_layout.word_of[number], 8)));
    const struct span room = reader_bytes(&in, reader_integer(&in, 8));
    sample->stack = span_part(room, 0, reader_integer(&in, 8));
}

bool perf_event_next(const struct perf_event *event, const struct arch *arch,
                     struct perf_sample *sample)
{
    for (struct span record; (record = take_record(event)).size;) {
        if (span_integer(record, offsetof(struct perf_event_header, type), 4) != PERF_RECORD_SAMPLE)
            continue;
        const uint64_t mode = span_integer(record, offsetof(struct perf_event_header, misc), 2) &
                              PERF_RECORD_MISC_CPUMODE_MASK;
        *sample = (struct perf_sample){.in_kernel = mode != PERF_RECORD_MISC_USER};
        parse_sample((struct reader){span_from(record, sizeof(struct perf_event_header)), false},
                     arch, sample);
        return true;
    }
    return false;
}

struct registers perf_event_sample_once(int32_t tid, const struct arch *arch)
{
    enum { WAIT_FOR_A_CPU_MS = 25 };
    struct perf_event event;
    struct perf_sample sample = {0};
    if (perf_event_open_for(&event, tid, arch, HURRIED_USER_PERIOD, false) &&
        perf_event_arm(&event, 1)) {
        pool_call_begin();
        poll(&(struct pollfd){event.fd, POLLIN, 0}, 1, WAIT_FOR_A_CPU_MS);
        pool_call_end();
        perf_event_next(&event, arch, &sample);
    }
    perf_event_close(&event);
    return sample.registers;
}
