/* Captures what belongs to a process as a whole: identity, threads' ids and mappings. */
#ifndef USTACK_CAPTURE_PROCESS_H
#define USTACK_CAPTURE_PROCESS_H

#include "capture/remote.h"
#include "target/modules.h"

/* Starts from `process->pid`, which may be the id of any of its threads. Leaves `remote` open. */
void process_capture(struct process *process, struct module_finder *finder, struct remote *remote);
/* Adds the threads that began after the process was listed. Returns whether there were any. */
bool process_add_new_threads(struct remote *remote, bool hidden);

#endif
