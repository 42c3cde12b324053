#include "target/timeouts.h"

#include <linux/futex.h>
#include <time.h>

enum time_form { TIME_MILLISECONDS, TIME_TIMESPEC, TIME_TIMESPEC_64, TIME_TIMEVAL };

static const struct timed_call {
    const char *name;
    enum time_form form;
    uint8_t argument;
} timed_calls[] = {
    {"futex", TIME_TIMESPEC, 3},
    {"futex_time64", TIME_TIMESPEC_64, 3},
    {"nanosleep", TIME_TIMESPEC, 0},
    {"clock_nanosleep", TIME_TIMESPEC, 2},
    {"clock_nanosleep_time64", TIME_TIMESPEC_64, 2},
    {"poll", TIME_MILLISECONDS, 2},
    {"ppoll", TIME_TIMESPEC, 2},
    {"ppoll_time64", TIME_TIMESPEC_64, 2},
    {"select", TIME_TIMEVAL, 4},
    {"_newselect", TIME_TIMEVAL, 4},
    {"pselect6", TIME_TIMESPEC, 4},
    {"pselect6_time64", TIME_TIMESPEC_64, 4},
    {"epoll_wait", TIME_MILLISECONDS, 3},
    {"epoll_pwait", TIME_MILLISECONDS, 3},
    {"epoll_pwait2", TIME_TIMESPEC_64, 3},
    {"rt_sigtimedwait", TIME_TIMESPEC, 2},
    {"rt_sigtimedwait_time64", TIME_TIMESPEC_64, 2},
    {"semtimedop", TIME_TIMESPEC, 3},
    {"semtimedop_time64", TIME_TIMESPEC_64, 3},
    {"io_getevents", TIME_TIMESPEC, 4},
};

/* Returns the clock on which the wait's time is a moment, or -1 if it is a length. */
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

static void read_time(struct memory_reader *reader, size_t width, const struct timed_call *call,
                      struct wait *wait)
{
    enum { LONGEST_SECONDS = INT32_MAX };
    uint8_t bytes[16];
    if (reader->read(reader, wait->arguments[call->argument], bytes, 2 * width) != 2 * width)
        return;
    const uint64_t seconds = load_integer(bytes, width), part = load_integer(bytes + width, 4);
    const uint64_t parts_in_ms = call->form == TIME_TIMEVAL ? 1000 : 1000000;
    const uint64_t milliseconds = seconds * 1000 + (part + parts_in_ms - 1) / parts_in_ms;
    const clockid_t clock = deadline_clock(wait);
    struct timespec now = {0};
    if (seconds >= LONGEST_SECONDS ||
        (clock >= 0 && (clock == CLOCK_PROCESS_CPUTIME_ID || clock_gettime(clock, &now) != 0)))
        return;
    wait->timeout_ms = milliseconds - min_u64(milliseconds, (uint64_t)now.tv_sec * 1000 +
                                                                (uint64_t)now.tv_nsec / 1000000);
    wait->timeout_is_rest = clock >= 0;
}

void call_read_timeout(struct memory_reader *reader, const struct arch *arch, struct wait *wait)
{
    for (const struct timed_call *call = timed_calls;
         wait->call && call < timed_calls + COUNT_OF(timed_calls); call++) {
        if (strcmp(call->name, wait->call->name) != 0)
            continue;
        const uint64_t value = wait->arguments[call->argument];
        wait->timed = call->form == TIME_MILLISECONDS ? (int32_t)value >= 0 : value != 0;
        if (wait->timed && call->form == TIME_MILLISECONDS)
            wait->timeout_ms = (uint32_t)value;
        else if (wait->timed)
            read_time(reader, call->form == TIME_TIMESPEC_64 ? 8 : arch->word_size, call, wait);
        return;
    }
}
