/* Keeps ustack within the memory that its cgroup can spare. It often runs in the target's own
 * container, where one byte too many gets the target killed or throttled.
 *
 * The headroom is the least room under memory.max or memory.high in the cgroup and its ancestors.
 * The state is the whole process's. Nothing here fails: a limit that cannot be read is no limit. */
#ifndef USTACK_BASE_BUDGET_H
#define USTACK_BASE_BUDGET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Makes this process and its children the OOM killer's first choice, and measures the headroom.
 * Until this is called, and without a limit, there is no bound. */
void budget_init(void);
/* Returns what the cgroup could spare at the start, or UINT64_MAX. */
uint64_t budget_headroom(void);
/* Tells whether there is so little that ordinary dumps may have to leave things out. */
bool budget_is_tight(void);

/* Counts the bytes that are held of targets' memory. */
void budget_note_saved(int64_t change);
/* Returns how many of `wanted` further bytes may be saved. */
size_t budget_allows(size_t wanted);

/* A file in tmpfs is memory that is charged to its writer and cannot be dropped. This returns how
 * many bytes such a file may come to occupy, or UINT64_MAX for any other file. */
uint64_t budget_for_file(int fd);
/* Tells whether `size` more bytes keep the file within that result. */
bool budget_file_fits(int fd, uint64_t budget, uint64_t size);

/* Makes allocations in this process fail beyond its share, as one of that many workers. */
void budget_limit_worker(size_t workers);
/* The kernel counts a mapped file against that limit, though it can drop the file's pages. */
void budget_note_mapped(int64_t change);

#endif
