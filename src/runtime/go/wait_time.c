#include "runtime/go/wait_time.h"

#include <fcntl.h>

#include "base/io.h"

static char *clock_offsets(const char *process)
{
    AUTO_FREE char *path = text_format("/proc/%s/timens_offsets", process);
    AUTO_CLOSE const int fd = openat(AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER struct buffer text = {0};
    return fd >= 0 && read_to_end(fd, &text, SMALLEST_PAGE, NO_DEADLINE) ? buffer_take_text(&text)
                                                                         : NULL;
}

/* A process in another time namespace has a monotonic clock of its own. */
static bool shares_our_clock(const struct process *process)
{
    AUTO_FREE char *pid = text_format("%d", process->pid);
    AUTO_FREE char *theirs = clock_offsets(pid), *ours = clock_offsets("self");
    return text_equal(theirs, ours);
}

/* Where the target's clock cannot be read, it is at least as late as its latest recorded time. */
static uint64_t latest_time(const struct tasks *tasks)
{
    uint64_t latest = 0;
    for (const struct task_group *group = tasks->groups; group < tasks->groups + tasks->count;
         group++)
        for (size_t i = 0; i < group->member_count; i++)
            latest = max_u64(latest, group->members[i].waited_ms);
    return latest;
}

void go_count_wait_times(const struct process *process, struct tasks *tasks, bool is_live)
{
    uint64_t now = tasks->count ? latest_time(tasks) : 0;
    if (!now)
        return;
    if (is_live && shares_our_clock(process))
        now = (uint64_t)(clock_now() / MILLISECOND);
    for (size_t g = 0; g < tasks->count; g++) {
        for (size_t i = 0; i < tasks->groups[g].member_count; i++) {
            uint64_t *time = &tasks->groups[g].members[i].waited_ms;
            *time = *time && *time < now ? now - *time : 0;
        }
    }
}
