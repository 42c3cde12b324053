/* Turns a core's notes into mappings, a process and its threads. The notes are untrusted: a field
 * that is missing reads as zero. What is added belongs to the caller's maps or snapshot. */
#ifndef USTACK_CORE_CONTENTS_H
#define USTACK_CORE_CONTENTS_H

#include "core/memory.h"
#include "target/maps.h"
#include "target/source.h"

/* The spans point into the core's bytes, and are empty for notes that it lacks. */
struct core_notes {
    struct core_status {
        struct span status; /* NT_PRSTATUS */
        struct span tls;    /* the register set that holds the thread pointer */
    } * statuses;
    size_t status_count;
    struct span info, auxv, files, pac_mask;
    struct span thread_records, process_record, absent_threads, heap_age;
};

/* Lists the mappings as /proc would have. False if NT_FILE is damaged. */
bool core_list_mappings(const struct arch *arch, const struct core_memory *memory,
                        const struct core_notes *notes, struct maps *maps);
/* Adds the host, and the process with its threads and their registers and waits. */
struct process *core_add_process(const struct arch *arch, const struct core_notes *notes,
                                 struct memory_reader *reader, struct snapshot *snapshot);

#endif
