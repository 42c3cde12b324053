/* Where the runtime keeps each field of a goroutine (its `g`), of a thread (its `m`), of a deferred
 * call and of a queue's entry (a `sudog`). They move between releases, so they are taken from the
 * type descriptions that every Go program carries.
 *
 * A layout owns nothing. Finding it fails if the descriptions are missing or lack a needed field.
 */
#ifndef USTACK_RUNTIME_GO_LAYOUT_H
#define USTACK_RUNTIME_GO_LAYOUT_H

#include "runtime/go/binary.h"
#include "runtime/kit/heap.h"

/* A Go file, as one process has it mapped. */
struct go_image {
    struct go_binary *binary;
    struct heap *heap;
    uint64_t bias;
};

enum go_field {
    G_STACK_LOW,
    G_STACK_HIGH,
    G_THREAD,
    G_LOCKED_THREAD,
    G_SP,
    G_PC,
    G_SELF,
    G_LINK,
    G_SYSCALL_SP,
    G_SYSCALL_PC,
    G_STATUS,
    G_ID,
    G_WAIT_SINCE,
    G_WAIT_REASON,
    G_RUN_COUNT,
    G_CREATOR_PC,
    G_START_PC,
    G_PARENT,
    G_DEFERS,
    G_QUEUE_ENTRIES,
    G_FIELD_COUNT,
    M_SYSTEM_GOROUTINE = G_FIELD_COUNT,
    M_GOROUTINE,
    M_TID,
    M_SIGNAL_PENDING,
    DEFER_CLOSURE,
    DEFER_NEXT,
    DEFER_OLD_FRAME, /* only up to Go 1.21 */
    SUDOG_GOROUTINE,
    SUDOG_ELEMENT,
    SUDOG_CHANNEL,
    SUDOG_NEXT,
    GO_FIELD_COUNT,
};

struct go_layout {
    struct heap_field fields[GO_FIELD_COUNT];
    uint32_t goroutine_size; /* as far as the last field that is read */
    unsigned offset_shift;   /* by which this release stores the offsets of members */
    uint64_t wait_reasons;   /* the file's address of their names; 0 if unknown */
};

/* The members of `pollDesc`, the runtime's record of a descriptor that goroutines may wait for. */
struct go_poll_layout {
    bool was_sought;
    struct heap_field descriptor, reader, writer; /* all of size 0 if one is missing */
};

struct go_poll_layout go_poll_layout_find(struct go_image *image, const struct go_layout *layout);
bool go_layout_find(struct go_image *image, struct go_layout *layout);
/* The caller frees the result, which is NULL if the reason has no name. */
char *go_wait_reason(struct go_image *image, const struct go_layout *layout, uint64_t reason);

#endif
