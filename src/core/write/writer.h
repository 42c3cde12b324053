/* Writes an ELF core of a live process. */
#ifndef USTACK_CORE_WRITE_WRITER_H
#define USTACK_CORE_WRITE_WRITER_H

#include "core/write/request.h"

/* Whatever the outcome, the file is whole or absent. */
bool core_write(const struct core_request *request, struct core_result *result,
                struct error *error);
void core_result_deinit(struct core_result *result);

#endif
