/* The parts of a core, as its reader finds them. */
#ifndef USTACK_CORE_CONTENTS_H
#define USTACK_CORE_CONTENTS_H

#include "target/maps.h"

/* A PT_LOAD. */
struct core_load {
    struct range range;
    uint32_t flags;
    struct span bytes; /* the saved bytes, from the start of the range; often not all of it */
};

struct core_notes {
    struct core_status {
        struct span status; /* NT_PRSTATUS */
        struct span tls;    /* the register set that holds the thread pointer */
    } * statuses;
    size_t status_count;
    struct span info, auxv, files, pac_mask;
    struct span thread_records, process_record;
};

/* Lists the mappings as /proc would have. False if NT_FILE is damaged. */
bool core_list_mappings(const struct arch *arch, const struct core_load *loads, size_t load_count,
                        const struct core_notes *notes, struct maps *maps);
/* Adds the host, and the process with its threads and their registers. */
struct process *core_add_process(const struct arch *arch, const struct core_notes *notes,
                                 struct snapshot *snapshot);

#endif
