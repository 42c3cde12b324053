/* Finds out which pages of shared memory exist.
 *
 * Shared memory is a file in a memory file system, and reading a page that nobody has touched makes
 * the kernel allocate it. The process's page tables show only what it has touched itself. The file
 * knows every page, but may be closed to us. Then the page tables of the other processes that map
 * it show most of the rest. Nothing here fails: what cannot be learnt stays unknown. */
#ifndef USTACK_CORE_WRITE_SHARED_H
#define USTACK_CORE_WRITE_SHARED_H

#include "core/write/job.h"
#include "core/write/range_list.h"

/* A step. Notes the shared memory in the job's mappings, and looks for a way to each file. */
void shared_find_files(struct core_job *job);
/* Asks the other processes about the memory whose file was not found. Call it outside any step. */
void shared_ask_others(struct core_job *job);
void shared_free(struct shared_memory *shared);

/* Tells whether reading an untouched page of the mapping would allocate one. */
bool shared_is_behind(const struct core_job *job, const struct map_entry *entry);
/* Returns a descriptor, which the caller closes, of a file that shows its holes, or -1. */
int shared_open(const struct core_job *job, const struct map_entry *entry);
/* The same for a mapped file on a local disk. Neither opens a file that had a lease when
 * shared_find_files() ran. */
int shared_open_on_disk(const struct core_job *job, const struct map_entry *entry);
/* Returns the offsets in the file of the pages that other processes were seen to map. */
const struct range_list *shared_used_by_others(const struct core_job *job,
                                               const struct map_entry *entry);

#endif
