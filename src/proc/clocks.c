#include "proc/clocks.h"

#include <stdatomic.h>
#include <stdio.h>

#include "base/clock.h"
#include "proc/proc.h"

/* A line holds a clock's name, seconds and nanoseconds. */
static int64_t parse_offset(const char *line)
{
    char *rest;
    const uint64_t seconds = (uint64_t)strtoll(line + strcspn(line, " "), &rest, 10);
    return (int64_t)(seconds * (uint64_t)SECOND + strtoull(rest, NULL, 10));
}

/* Returns the offsets from the machine's own clocks. The kernel gives those of the namespace that
 * the process's children would get, which is not its own after unshare(2). */
static struct clock_offsets read_offsets(const char *process)
{
    static const char *const names[] = {"ns/time", "ns/time_for_children", "timens_offsets"};
    struct proc_path paths[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        paths[i].folder = AT_FDCWD;
        snprintf(paths[i].text, sizeof paths[i].text, "/proc/%s/%s", process, names[i]);
    }
    char text[128];
    if (!proc_read(paths[2], text, sizeof text) || !proc_same_namespace(paths[0], paths[1]))
        return (struct clock_offsets){0};
    const char *second_line = strchr(text, '\n');
    return second_line ? (struct clock_offsets){true, parse_offset(text), parse_offset(second_line)}
                       : (struct clock_offsets){0};
}

struct clock_offsets proc_read_clock_offsets(int folder, int32_t tid)
{
    static _Atomic uint32_t own;
    struct stat status;
    if (!own && proc_stat_target((struct proc_path){AT_FDCWD, "/proc/self/ns/time"}, &status))
        own = (uint32_t)status.st_ino;
    /* Before Linux 5.6 there are no time namespaces. */
    if (!own ||
        (proc_stat_target(proc_path(folder, tid, "ns/time"), &status) && own == status.st_ino))
        return (struct clock_offsets){.known = true};
    char name[16];
    snprintf(name, sizeof name, "%d", tid);
    const struct clock_offsets theirs = read_offsets(name), ours = read_offsets("self");
    return (struct clock_offsets){theirs.known && ours.known, theirs.monotonic - ours.monotonic,
                                  theirs.boot - ours.boot};
}
