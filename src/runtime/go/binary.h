/* What a Go program's file says of itself, without symbols. Addresses are the file's own.
 *
 * The object owns its description, which is made on first use and lasts as long as the worker. A
 * damaged or unknown file gets one with no functions. */
#ifndef USTACK_RUNTIME_GO_BINARY_H
#define USTACK_RUNTIME_GO_BINARY_H

#include "model/memory.h"
#include "object/object.h"
#include "runtime/go/table.h"

struct go_binary {
    struct object *object;
    uint8_t word_size;
    struct go_table table; /* with no functions if Go's version is unknown */
    struct range data, bss, types;
    /* This is set while a thread is walked for which the runtime's heap has been read. */
    struct go_thread_state *thread;
};

/* This looks only at the names of sections, or else at the notes. */
bool go_is_in(const struct object *object);
/* go_is_in() must hold for the file. */
struct go_binary *go_binary_of(struct object *object);

#endif
