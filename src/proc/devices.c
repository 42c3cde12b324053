#include "proc/devices.h"

#include <inttypes.h>

#include "base/pool.h"
#include "base/system_calls.h"
#include "proc/proc.h"

static bool is_in_doubt(const struct map_entry *entry)
{
    return text_starts_with(entry->path, "/dev/") && map_entry_is_device(entry);
}

/* Returns false if the path no longer leads to the file that is mapped. */
static bool judge_by_file(int folder, int32_t tid, struct map_entry *entry)
{
    AUTO_FREE char *path = text_format("%" PRId32 "/root%s", tid, entry->path);
    struct stat status;
    pool_call_begin();
    const bool found = !entry->deleted && system_stat_cached(folder, path, &status) &&
                       (!S_ISREG(status.st_mode) || status.st_ino == entry->inode);
    pool_call_end();
    entry->is_ordinary = found && S_ISREG(status.st_mode);
    return found;
}

void proc_find_ordinary_files(int folder, int32_t tid, struct maps *maps)
{
    /* smaps walks every page table, so it is read only for a file that cannot be looked at. */
    struct maps detailed = {0};
    bool tried_smaps = false;
    for (size_t i = 0; i < maps->count; i++) {
        struct map_entry *entry = &maps->entries[i];
        if (!is_in_doubt(entry) || judge_by_file(folder, tid, entry))
            continue;
        if (!tried_smaps)
            proc_read_maps(folder, tid, "smaps", &detailed);
        tried_smaps = true;
        const struct map_entry *same = maps_find(&detailed, entry->start);
        entry->is_ordinary = same && same->inode == entry->inode && same->is_ordinary;
    }
    maps_deinit(&detailed);
}
