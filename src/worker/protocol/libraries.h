/* Only libc, libcap and libdeflate are linked, since loading the other libraries would make a small
 * dump over 5% slower. Each of those is loaded when it is first called, and the process ends with
 * the loader's message if that fails. The static build has nothing to load. */
#ifndef USTACK_WORKER_PROTOCOL_LIBRARIES_H
#define USTACK_WORKER_PROTOCOL_LIBRARIES_H

#include "unwind/walk.h"

/* Loads all that a worker may call, which it could not do under its seccomp filter. Returns NULL,
 * or the loader's reason for failing. */
const char *libraries_load_for_worker(const struct unwind_settings *settings);

#endif
