/* Reports executable memory that is not understood. */
#ifndef USTACK_OUTPUT_UNKNOWN_CODE_H
#define USTACK_OUTPUT_UNKNOWN_CODE_H

#include "output/json_writer.h"

/* Prints a note for each such file or stretch of memory. Returns whether there was any. */
bool text_unknown_code(struct printer *printer);
void json_unknown_code(struct json *json, const struct process *process);

#endif
