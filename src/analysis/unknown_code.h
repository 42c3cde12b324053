/* Executable memory that is not understood, and that a report therefore mentions. The list
 * points into the process. */
#ifndef USTACK_ANALYSIS_UNKNOWN_CODE_H
#define USTACK_ANALYSIS_UNKNOWN_CODE_H

#include "model/snapshot.h"

struct unknown_code {
    const struct code_mapping **mappings; /* the caller frees the array */
    size_t count;
};

/* Lists the files that are mapped executable and are no module, and the anonymous memory that holds
 * a frame without a name. */
struct unknown_code unknown_code_list(const struct process *process);

#endif
