/* Finds a JVM's virtual threads, and reads the state and the frames of each.
 *
 * They are in the sets through which the JDK itself lists them. A thread is read twice, and if the
 * readings differ it is read anew. What cannot be found or read is told in a note. The census
 * borrows the waits, and owns everything else. */
#ifndef USTACK_RUNTIME_HOTSPOT_VIRTUAL_CENSUS_H
#define USTACK_RUNTIME_HOTSPOT_VIRTUAL_CENSUS_H

#include "base/intern.h"
#include "runtime/hotspot/frozen.h"
#include "runtime/hotspot/waits.h"

/* All but the last are Java's own Thread.State. */
enum virtual_state {
    VIRTUAL_RUNNABLE,
    VIRTUAL_WAITING,
    VIRTUAL_TIMED_WAITING,
    VIRTUAL_BLOCKED,
    VIRTUAL_NOT_ALIVE,
};

struct virtual_thread {
    uint64_t object, id, continuation;
    char *name; /* NULL if it has none */
    enum virtual_state state;
    const struct known_thread *carrier;
    /* What it has parked on, if anything, and the field that says so. */
    uint64_t blocker;
    struct lock_evidence parking;
    bool blocker_has_holder;
    size_t stack; /* that of its frames in the heap, or NOT_FOUND if it kept changing */
};

enum { VIRTUAL_STATE_NUMBERS = 256 };

struct virtual_census {
    struct java_waits *waits;
    struct virtual_thread *threads;
    size_t count;
    struct stack *stacks;
    size_t stack_count;
    uint64_t poller_class; /* 0 if no virtual thread has waited for a descriptor */

    /* The rest is its own. */
    bool is_possible;
    struct intern keys;
    struct frozen_reader frozen;
    uint8_t state_by_number[VIRTUAL_STATE_NUMBERS];
    uint64_t containers_class, root_container_class;
};

/* Set `waits` and zero the rest. It finds nothing in a JVM that has never made a virtual thread. */
void virtual_census_take(struct virtual_census *census);
/* Adds those holders of locks that no set lists. */
void virtual_census_add_holders(struct virtual_census *census);
void virtual_census_deinit(struct virtual_census *census);

#endif
