/* The records of a raw report: a table of keys for each, and what it holds besides.
 *
 * Writing appends one record, unfolded. Reading fills a value that owns what it was given, even if
 * the record is rejected. */
#ifndef USTACK_FORMATS_RAW_RECORDS_H
#define USTACK_FORMATS_RAW_RECORDS_H

#include "formats/raw_fields.h"

/* A module's keys are those of its file, with its end among them. */
struct raw_module {
    struct file file;
    uint64_t end, copied_from;
};

DECLARE_TABLE(raw_host_keys, struct host);
DECLARE_TABLE(raw_process_keys, struct process);
DECLARE_TABLE(raw_module_keys, struct raw_module);
DECLARE_TABLE(raw_code_keys, struct code_mapping);
DECLARE_TABLE(raw_symbol_keys, struct jit_symbol);

void raw_write_thread(struct buffer *out, const struct thread *thread);
void raw_read_thread(struct raw_record *record, struct thread *thread);
void raw_write_tasks(struct buffer *out, const struct task_group *group);
void raw_read_tasks(struct raw_record *record, struct task_group *group);

#endif
