/* Turns a list of objects, such as asyncio's tasks or greenlets, into the process's tasks.
 *
 * Each is read twice, and is sure if both readings agree (sure.h). So one that stays parked is sure
 * however busy its thread is. Equal stacks are named only once. One that cannot be read gets a
 * note, unless it was changing. */
#ifndef USTACK_RUNTIME_PYTHON_CENSUS_H
#define USTACK_RUNTIME_PYTHON_CENSUS_H

#include "runtime/python/objects.h"

/* Its user frees `items`. */
struct addresses {
    uint64_t *items;
    size_t count;
};

/* Puts them in rising order, each once. Reading in that order fetches few pages twice. */
void addresses_sort(struct addresses *addresses);

struct glimpse {
    const char *state; /* NULL if the object has ended, or is no task */
    uint64_t mark;     /* whatever else changes when it runs */
    struct chain frames;
};

/* A reader embeds this in its own state, which its hooks find with CONTAINER_OF. */
struct census {
    struct python *python;
    const char *plural; /* for notes */
    char noun[LABEL_SIZE];
    struct glimpse (*sight)(struct census *census, uint64_t object);
    enum task_urgency (*urgency_of)(const struct glimpse *glimpse, const struct stack *stack);
    /* Completes the member for the object that was sighted last. It may fail the heap. */
    void (*describe)(struct census *census, const struct glimpse *glimpse,
                     const struct stack *stack, struct task_member *member, bool is_sure);
};

/* Adds to the process's tasks, which the caller must then sort. */
void census_take(struct census *census, struct addresses *objects);

/* As python_frame_is(), for a frame that has been named, and so without any read. */
bool census_frame_is(const struct stack *stack, size_t index, const char *file,
                     const char *function);
/* Returns the only member of the object's fixed part that is of this type, or 0. */
uint64_t census_sole_member(struct python *python, uint64_t object, const char *type_name);
/* Lets the task wait for an object of the module `socket`, if it is an open one. */
void census_await_socket(struct python *python, struct task_member *member, uint64_t socket,
                         bool writes);

#endif
