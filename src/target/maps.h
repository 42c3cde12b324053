/* A process's mappings, as /proc/PID/maps and smaps list them. A zeroed `struct maps` is empty,
 * and owns its text and its entries. The kernel does not write the list in one moment, so that
 * of a running process may already be out of date. */
#ifndef USTACK_TARGET_MAPS_H
#define USTACK_TARGET_MAPS_H

#include "model/snapshot.h"

struct map_entry {
    uint64_t start, end, offset;
    uint64_t device, inode;
    bool readable, writable, executable, shared;
    bool deleted;
    const char *path; /* "" if it has none */

    /* From smaps only. */
    bool dont_dump, is_io, is_hugetlb;
    bool is_ordinary;       /* it is proven to be no device, whatever its path suggests */
    bool has_guard_pages;   /* older kernels have such pages without saying so */
    bool has_fault_handler; /* it is registered with userfaultfd */
    bool has_private_pages; /* anonymous or swapped */
    uint64_t resident_size;
    uint64_t forked_size; /* at most this much is still shared, copy-on-write, with a fork */
};

struct maps {
    struct buffer text; /* the paths point into it */
    struct map_entry *entries;
    size_t count;
};

void maps_deinit(struct maps *maps);
/* Fills the entries from `text`, which it edits. They come out sorted, and never overlap. It
 * never fails: a line that does not parse is skipped, and so is all past LIMIT_MAPPINGS. */
void maps_parse(struct maps *maps);
/* Returns NULL if nothing is mapped at the address. */
const struct map_entry *maps_find(const struct maps *maps, uint64_t address);
/* Takes " (deleted)" off the end of a path, and tells whether it was there. */
bool path_strip_deleted(char *path);

/* Whether it has a file behind it that is not just a name for anonymous memory. */
bool map_entry_is_file(const struct map_entry *entry);
/* Reading such memory can have effects on hardware. Until `is_ordinary` is settled, most paths
 * under /dev count. */
bool map_entry_is_device(const struct map_entry *entry);

#endif
