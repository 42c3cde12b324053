#include "target/call.h"

#include <limits.h>
#include <linux/futex.h>
#include <time.h>

#include "base/clock.h"

static void read_futex(struct memory_reader *reader, struct wait *wait)
{
    uint8_t bytes[sizeof wait->futex_words] = {0};
    const size_t size = reader->read(reader, wait->arguments[0], bytes, sizeof bytes);
    memcpy(wait->futex_words, bytes, sizeof bytes);
    wait->has_futex_words = size >= sizeof *wait->futex_words;
}

bool call_ends_at(struct memory_reader *reader, const struct arch *arch, uint64_t pc)
{
    uint8_t code[4];
    if (reader->read(reader, arch_code_address(arch, pc) - sizeof code, code, sizeof code) !=
        sizeof code)
        return false;
    for (size_t i = 0; i < COUNT_OF(arch->syscall_opcodes); i++) {
        const struct opcode call = arch->syscall_opcodes[i];
        if (call.size && call.size <= sizeof code &&
            load_integer(code + sizeof code - call.size, call.size) == call.bits)
            return true;
    }
    return false;
}

static void unwrap_socketcall(struct memory_reader *reader, struct wait *wait)
{
    const struct syscall *call = syscall_behind_socketcall(wait->arguments[0]);
    uint8_t bytes[4 * SYSCALL_ARGUMENTS];
    const struct span arguments = {bytes,
                                   reader->read(reader, wait->arguments[1], bytes, sizeof bytes)};
    if (!call || !arguments.size)
        return;
    wait->call = call;
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        wait->arguments[i] = span_integer(arguments, 4 * i, 4);
}

static char *read_path(struct memory_reader *reader, uint64_t address)
{
    char path[PATH_MAX];
    const size_t size = reader->read(reader, address, (uint8_t *)path, sizeof path);
    return size && path[0] ? text_copy_part(path, strnlen(path, size)) : NULL;
}

/* A timeout is given either as a length or as a moment on some clock. Returns that clock, or -1
 * for a length. */
static clockid_t deadline_clock(const struct wait *wait)
{
    const uint32_t second = (uint32_t)wait->arguments[1];
    if (text_starts_with(wait->call->name, "clock_"))
        return second & TIMER_ABSTIME ? (clockid_t)(wait->arguments[0] & INT32_MAX) : -1;
    const uint32_t command = second & (uint32_t)FUTEX_CMD_MASK;
    if (wait_kind(wait) != CALL_FUTEX || command == FUTEX_WAIT)
        return -1;
    return command == FUTEX_LOCK_PI || (second & FUTEX_CLOCK_REALTIME) ? CLOCK_REALTIME
                                                                       : CLOCK_MONOTONIC;
}

/* Returns false unless the clock can be read as the process sees it. A clock of CPU time cannot. */
static bool read_their_clock(const struct clock_offsets *clocks, clockid_t clock, int64_t *time)
{
    const bool is_wall =
        clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_ALARM || clock == CLOCK_TAI;
    const bool is_boot = clock == CLOCK_BOOTTIME || clock == CLOCK_BOOTTIME_ALARM;
    struct timespec now;
    if (!clocks || !(is_wall || (clocks->known && (is_boot || clock == CLOCK_MONOTONIC))) ||
        clock_gettime(clock, &now) != 0)
        return false;
    *time = now.tv_sec * SECOND + now.tv_nsec;
    *time += is_wall ? 0 : is_boot ? clocks->boot : clocks->monotonic;
    return true;
}

static void read_time(struct memory_reader *reader, const struct clock_offsets *clocks,
                      uint64_t address, size_t width, struct wait *wait)
{
    enum { LONGEST_SECONDS = INT32_MAX };
    uint8_t bytes[16];
    if (reader->read(reader, address, bytes, 2 * width) != 2 * width)
        return;
    const uint64_t seconds = load_integer(bytes, width), part = load_integer(bytes + width, 4);
    const uint64_t parts_in_ms = wait->call->timeout == TIME_TIMEVAL ? 1000 : 1000000;
    const uint64_t milliseconds = seconds * 1000 + (part + parts_in_ms - 1) / parts_in_ms;
    const clockid_t clock = deadline_clock(wait);
    int64_t now = 0;
    if (seconds >= LONGEST_SECONDS || (clock >= 0 && !read_their_clock(clocks, clock, &now)))
        return;
    wait->timeout_ms = milliseconds - min_u64(milliseconds, (uint64_t)(now / MILLISECOND));
    wait->timeout_is_rest = clock >= 0;
}

static void read_timeout(struct memory_reader *reader, const struct arch *arch,
                         const struct clock_offsets *clocks, struct wait *wait)
{
    const enum time_form form = wait->call->timeout;
    const uint64_t value = wait->arguments[wait->call->timeout_argument];
    wait->timed = form == TIME_MILLISECONDS ? (int32_t)value >= 0 : value != 0;
    if (wait->timed && form == TIME_MILLISECONDS)
        wait->timeout_ms = (uint32_t)value;
    else if (wait->timed)
        read_time(reader, clocks, value, form == TIME_TIMESPEC_64 ? 8 : arch->word_size, wait);
}

/* The id is the one that ipcs(1) lists. Returns NULL for a call on anything else. */
static char *name_ipc_object(const struct wait *wait)
{
    const char *kind = text_starts_with(wait->call->name, "sem")   ? "semaphore set"
                       : text_starts_with(wait->call->name, "msg") ? "message queue"
                                                                   : NULL;
    return kind ? text_format("System V %s %d", kind, (int)wait->arguments[0]) : NULL;
}

struct wait call_decode(struct memory_reader *reader, const struct arch *arch,
                        const struct clock_offsets *clocks, int64_t number,
                        const uint64_t arguments[SYSCALL_ARGUMENTS])
{
    struct wait wait = {.in_call = true, .number = number, .call = syscall_by_number(arch, number)};
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        wait.arguments[i] = arch_wrap(arch, arguments[i]);

    if (wait.call && wait.call->timeout)
        read_timeout(reader, arch, clocks, &wait);
    const enum call_kind kind = wait_kind(&wait);
    if (kind == CALL_SOCKETCALL)
        unwrap_socketcall(reader, &wait);
    else if (kind == CALL_FUTEX)
        read_futex(reader, &wait);
    else if (kind == CALL_OPEN || kind == CALL_OPEN_AT)
        wait.object = read_path(reader, wait.arguments[kind == CALL_OPEN_AT]);
    else if (wait.call)
        wait.object = name_ipc_object(&wait);
    return wait;
}
