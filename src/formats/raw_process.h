/* Builds one process from its records in a raw report, and notices by their counts if some were
 * lost. The snapshot owns the process from its first record on. */
#ifndef USTACK_FORMATS_RAW_PROCESS_H
#define USTACK_FORMATS_RAW_PROCESS_H

#include "formats/raw_fields.h"

struct raw_process {
    struct snapshot *snapshot;
    struct process *process; /* the snapshot's last; NULL between processes */
    /* How many more mappings and threads the process record announced, or RAW_NO_COUNT. */
    uint64_t maps_left, threads_left;
    uint64_t task_groups_left;
    bool damaged;
};

/* Each of these leaves out a record that it rejects, and says why in the record. */
void raw_process_begin(struct raw_process *builder, struct raw_record *record, uint32_t host);
void raw_process_add_module(struct raw_process *builder, struct raw_record *record);
void raw_process_add_code(struct raw_process *builder, struct raw_record *record);
void raw_process_add_symbol(struct raw_process *builder, struct raw_record *record);
void raw_process_add_thread(struct raw_process *builder, struct raw_record *record);
void raw_process_add_tasks(struct raw_process *builder, struct raw_record *record);
/* Returns false, and marks the process as partial, if any of its records were lost. */
bool raw_process_finish(struct raw_process *builder);

#endif
