/* What the files that read asyncio share. asyncio.c reads the tasks, asyncio_registry.c finds them,
 * and asyncio_waits.c says what each waits for. */
#ifndef USTACK_RUNTIME_PYTHON_ASYNCIO_H
#define USTACK_RUNTIME_PYTHON_ASYNCIO_H

#include "runtime/kit/claims.h"
#include "runtime/python/awaits.h"
#include "runtime/python/census.h"

#define TASK_TYPE "_asyncio.Task"

struct asyncio_task {
    uint64_t address, loop, coroutine, name;
    uint64_t awaited;      /* the future or task; 0 if it is running or ready to run */
    uint64_t awaited_slot; /* where a task of the C module keeps that; 0 for one in Python */
    enum coroutine_state state;
};

/* Returns every task that asyncio keeps track of, finished ones too. It notes what it missed. */
struct addresses asyncio_list_tasks(struct python *python);

/* Zero all but `python` and `now_ms`. It borrows the waits that it has given to tasks. */
struct asyncio_waits {
    struct python *python;
    uint64_t now_ms; /* on the target's monotonic clock, before the reading; 0 if unknown */
    struct claims claims;
    struct wait **on_locks; /* and on tasks */
    size_t lock_count;
    struct event_loop *loops;
    size_t loop_count;
    struct table loop_by_address;
};

/* Gives a task that is sure its thread, if it is running, or else its wait, if that is known. */
void asyncio_read_wait(struct asyncio_waits *waits, const struct asyncio_task *task,
                       const struct glimpse *glimpse, const struct stack *stack,
                       struct task_member *member);
/* Names the holders, now that all tasks are read, and frees what `waits` owns. */
void asyncio_settle_waits(struct asyncio_waits *waits);

#endif
