/* Lists asyncio's tasks, which CPython makes possible from 3.14 on.
 *
 * The process takes over the tasks. An older version, or one that has not loaded asyncio, gives
 * none. */
#ifndef USTACK_RUNTIME_PYTHON_ASYNCIO_H
#define USTACK_RUNTIME_PYTHON_ASYNCIO_H

#include "runtime/python/reader.h"

/* Tasks that ran while they were read are marked, and unreadable ones get a note. */
void python_read_tasks(struct python *python);

#endif
