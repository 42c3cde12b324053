/* One goroutine, from the reading of its `g` and its stack to its entry among the tasks.
 *
 * The census owns its caches and its tasks, and whoever reads a goroutine owns its stack. A walk
 * cannot fail: the stack's end says why it stopped. */
#ifndef USTACK_RUNTIME_GO_GOROUTINE_H
#define USTACK_RUNTIME_GO_GOROUTINE_H

#include "base/intern.h"
#include "model/limits.h"
#include "runtime/go/layout.h"
#include "runtime/go/locks.h"
#include "runtime/go/site.h"
#include "runtime/kit/sure.h"

enum go_status {
    GO_UNUSED,
    GO_RUNNABLE,
    GO_RUNNING,
    GO_IN_SYSCALL,
    GO_WAITING,
    GO_DEAD = 6,
    GO_COPYING_STACK = 8,
    GO_PREEMPTED,
    GO_LEAKED,
    GO_DEAD_EXTRA,
    GO_STATUS_COUNT,
};

/* The heap's budget, for all that is kept of the goroutines' names. */
enum { GO_MOST_TEXT = 64 << 20 };

struct goroutine {
    uint64_t fields[G_FIELD_COUNT];
    bool unconfirmed; /* it ran while it was read */
    int32_t tid;
    struct stack stack;         /* with machine frames only */
    bool polls, polls_to_write; /* it is parked until `descriptor` is ready */
    int32_t descriptor;
    struct wait *wait; /* for a mutex or a channel, or NULL; its task takes it over */
};

/* A pc of the process, with the Go file that it lies in. Plugins are files of their own. */
struct go_location {
    const struct go_binary *binary; /* NULL outside Go's code */
    uint64_t bias;
    struct go_site site;
};

/* A thread whose first walk ended at a switch of stacks. */
struct go_crossing {
    struct thread *thread;
    uint64_t machine; /* its `m`, or 0 if no goroutine has led to that */
};

/* The state of one inspection. */
struct go_census {
    struct inspection *inspection;
    struct go_image image;
    struct go_layout layout;
    struct go_poll_layout poll_layout;
    size_t polling_count;
    struct go_locks locks;
    char *module; /* tells this copy of the runtime from any other in the process */
    bool is_live;
    size_t unread_count;
    struct go_crossing *crossings;
    size_t crossing_count;
    struct go_location *locations;
    size_t location_count;
    struct table location_index;
    /* Goroutines with equal keys are in one group of tasks, which saves naming their frames. */
    struct intern keys;
    size_t *group_by_key;
    size_t key_count;
    struct tasks tasks;
    uint64_t latest_ms; /* at which any of them began to wait */
};

/* Reads a field of the structure at `address`. Returns 0 if that is not readable. */
static inline uint64_t go_field(const struct go_census *census, uint64_t address,
                                enum go_field field)
{
    return heap_member(census->image.heap, address, census->layout.fields[field]);
}

struct go_location go_locate(struct go_census *census, uint64_t pc, bool exact);
/* Lists the functions at a frame, innermost first, and returns how many. */
size_t go_places_at(struct go_census *census, const struct frame *frame,
                    struct go_place places[LIMIT_INLINE_DEPTH]);
/* Gives the part of the goroutine's stack that its walk needs; empty if it has no saved sp. */
struct range goroutine_stack_range(const struct goroutine *goroutine);
/* `bytes` are those of goroutine_stack_range(). */
void goroutine_walk(struct go_census *census, struct goroutine *goroutine, struct span bytes);
/* Sets `polls` if the walked goroutine waits for a descriptor. `bytes` are as for the walk. */
void goroutine_find_descriptor(struct go_census *census, struct goroutine *goroutine,
                               struct span bytes);
/* Takes the frames of a running goroutine from those of its thread. */
void goroutine_copy_frames(struct goroutine *goroutine, const struct stack *thread_stack);
/* Adds it to the tasks. Its `waited_ms` is left as the time at which the wait began. */
void goroutine_add_task(struct go_census *census, const struct goroutine *goroutine);
/* Turns those times into how long each task has waited. Where the target's clock cannot be read, as
 * in a core, the latest of them stands for now, so the results are too short. */
void go_count_wait_times(struct go_census *census);

/* Sets the goroutine's tid, and gives a running one its thread's frames. It may also complete that
 * thread's stack, across a switch of stacks that only the runtime's heap records. A goroutine whose
 * thread was not captured is left as it is. */
void go_join_thread(struct go_census *census, uint64_t address, struct goroutine *goroutine);

/* Lists the crossings, and completes those threads whose other stack was copied with them. Call it
 * before the goroutines are read, since those that run take their threads' frames. */
void go_cross_stacks(struct go_census *census);
/* Asks for the rest to be captured again, where that is offered. */
void go_plan_crossings(struct go_census *census);

#endif
