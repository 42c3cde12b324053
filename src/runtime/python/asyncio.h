/* Lists asyncio's tasks, which CPython makes possible from 3.14 on. */
#ifndef USTACK_RUNTIME_PYTHON_ASYNCIO_H
#define USTACK_RUNTIME_PYTHON_ASYNCIO_H

#include "runtime/python/threads.h"

void python_read_tasks(struct python *python, const struct python_threads *threads);

#endif
