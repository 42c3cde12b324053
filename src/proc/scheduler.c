#include "proc/scheduler.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>

#include "base/clock.h"

bool syscall_line_parse(const char *text, struct syscall_line *line)
{
    *line = (struct syscall_line){.running = text_starts_with(text, "running")};
    if (line->running)
        return true;
    char *next;
    line->number = strtoll(text, &next, 10);
    uint64_t values[SYSCALL_ARGUMENTS + 2];
    size_t count = 0;
    while (count < COUNT_OF(values) && text_starts_with(next, " 0x"))
        values[count++] = strtoull(next, &next, 16);
    if (count != (line->number < 0 ? 2 : COUNT_OF(values)))
        return false;
    memcpy(line->arguments, values, (count - 2) * sizeof *values);
    line->sp = values[count - 2];
    line->pc = values[count - 1];
    return true;
}

bool proc_read_syscall(int folder, int32_t tid, struct syscall_line *line)
{
    char text[256];
    if (!proc_read(proc_path(folder, tid, "syscall"), text, sizeof text))
        return false;
    const bool parsed = syscall_line_parse(text, line);
    errno = EINVAL;
    return parsed;
}

struct run_counter run_counter_open(int folder, int32_t tid)
{
    return (struct run_counter){
        .folder = folder, .schedstat = proc_open(proc_path(folder, tid, "schedstat")), .tid = tid};
}

void run_counter_close(struct run_counter *counter)
{
    close_at_scope_end(&counter->schedstat);
}

bool run_counter_read(struct run_counter *counter)
{
    char text[96], *next;
    if (counter->schedstat >= 0 && proc_read_open(counter->schedstat, text, sizeof text)) {
        counter->cpu_ns = strtoull(text, &next, 10);
        strtoull(next, &next, 10);
        counter->count = strtoull(next, NULL, 10);
        if (counter->count)
            return true;
    }
    struct proc_status status;
    counter->from_status = true;
    counter->count =
        proc_read_status(counter->folder, counter->tid, &status) ? status.switches + 1 : 0;
    return counter->count != 0;
}

uint64_t proc_sleep_number(int folder, int32_t tid)
{
    AUTO_RUN_COUNTER struct run_counter counter = run_counter_open(folder, tid);
    struct syscall_line line;
    /* The line also shows a thread that has been woken but has not yet run. */
    return proc_read_syscall(folder, tid, &line) && !line.running && run_counter_read(&counter)
               ? counter.count
               : 0;
}

/* "se.exec_start    :    4781729.212297" is in milliseconds. */
static uint64_t nanoseconds_after(const char *text, const char *key)
{
    const char *found = strstr(text, key);
    char *end;
    if (!found || !(found = strchr(found, ':')))
        return 0;
    const uint64_t milliseconds = strtoull(found + 1, &end, 10);
    return milliseconds * 1000000 + (*end == '.' ? strtoull(end + 1, NULL, 10) : 0);
}

static uint8_t cpu_percent_in(const char *text)
{
    enum { WHOLE_CPU = 1024 };
    const char *found = strstr(text, "\nse.avg.util_avg");
    if (!found || !(found = strchr(found, ':')))
        return 0;
    const uint64_t used = min_u64(strtoull(found + 1, NULL, 10), WHOLE_CPU);
    return (uint8_t)((used * 100 + WHOLE_CPU / 2) / WHOLE_CPU);
}

static struct last_run read_last_run(struct proc_path path)
{
    char text[4096];
    if (!proc_read(path, text, sizeof text))
        return (struct last_run){0};
    return (struct last_run){nanoseconds_after(text, "\nse.exec_start"),
                             nanoseconds_after(text, "\nse.sum_exec_runtime"), clock_now(),
                             cpu_percent_in(text)};
}

struct last_run proc_read_last_run(int folder, int32_t tid)
{
    return read_last_run(proc_path(folder, tid, "sched"));
}

struct last_run proc_read_cpu_clock(void)
{
    /* Asking for our CPU time makes the kernel bring our own entry up to date. */
    struct timespec unused;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &unused);
    return read_last_run((struct proc_path){AT_FDCWD, "/proc/thread-self/sched"});
}

uint64_t proc_count_sleeps(int folder, int32_t tid)
{
    struct proc_stat stat;
    struct proc_status status;
    return proc_read_stat(folder, tid, &stat) && stat.state != 'R' &&
                   proc_read_status(folder, tid, &status)
               ? status.voluntary_switches + 1
               : 0;
}
