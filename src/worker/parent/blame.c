#include "worker/parent/blame.h"

#include <sys/sysmacros.h>

#include "base/budget.h"
#include "worker/parent/request.h"

static void trust_less(struct file *file, enum work_stage stage, enum file_access failed_at,
                       const char *what_happened)
{
    if (stage == STAGE_DEBUG ? file->skip_debug_data : file->access != failed_at)
        return;
    if (stage == STAGE_DEBUG)
        file->skip_debug_data = true;
    else
        file->access++;
    if (!file->note)
        file->note = text_format("%s %s",
                                 stage == STAGE_DEBUG ? "its debug data was left out:"
                                                      : "its file was not used:",
                                 what_happened);
}

bool blame_file(struct workers *workers, const struct worker *worker,
                const struct progress *progress, bool stalled)
{
    const uint32_t index = progress->file;
    const enum work_stage stage = progress->stage;
    if (index >= workers->snapshot->file_count || (stage != STAGE_BINARY && stage != STAGE_DEBUG))
        return false;
    const struct file *culprit = workers->snapshot->files[index];
    const bool hung_opening = stalled && progress->opening;
    const char *what_happened = progress->fetching ? "the debuginfod server does not answer"
                                : hung_opening     ? "its file system does not answer"
                                : stalled          ? "reading it took too long"
                                : budget_is_tight()
                                    ? "reading it needs more memory than ustack's cgroup can spare"
                                    : "reading it crashed a worker, so it may be damaged";
    /* The blame is for the access that this worker tried, which another may have lowered since. */
    const uint8_t version = worker_file_version(worker, index);
    const enum file_access tried = version ? (version - 1U) / 2 : ACCESS_NONE;
    if (stage == STAGE_DEBUG ? version % 2 == 0 : tried == ACCESS_NONE)
        return false;
    for (size_t i = 0; i < workers->snapshot->file_count; i++) {
        struct file *file = workers->snapshot->files[i];
        /* Network and FUSE mounts have anonymous devices, and hang as a whole. */
        const bool same_mount = hung_opening && !progress->fetching && culprit->device &&
                                major(culprit->device) == 0 && file->device == culprit->device;
        if (file == culprit || same_mount)
            trust_less(file, stage, tried, what_happened);
    }
    if (progress->fetching)
        workers->settings.lookup.debuginfod = false;
    return true;
}
