/* What Go's table says of one address, and the step from there to the caller. Threads and
 * goroutines are both walked by it.
 *
 * A site borrows its texts from the file. */
#ifndef USTACK_RUNTIME_GO_SITE_H
#define USTACK_RUNTIME_GO_SITE_H

#include "runtime/go/binary.h"

enum go_site_kind {
    GO_PLAIN,
    GO_OUTERMOST,
    GO_INTERRUPTS,  /* a signal handler has made it look as if its caller had called it */
    GO_CALLED_BY_C, /* it keeps its caller's registers as C requires */
    /* The rest move sp in ways that the table cannot describe. */
    GO_SWITCHES,
    GO_SWITCHES_TO_C,
    GO_SWITCHES_FROM_C,
    GO_SWITCHES_TO_SYSTEM,
    /* These two begin the system stack anew, and never return. It begins below the frames of C, if
     * C has called Go on this thread. */
    GO_PARKS,
    GO_GROWS_STACK,
};

struct go_site {
    struct go_function function;
    enum go_site_kind kind;
};

/* Distances from a frame's sp. */
struct go_step {
    bool returns_by_register; /* the return address is still in the link register */
    uint64_t return_address;
    uint64_t caller_sp;
    bool has_caller_link; /* an interrupted caller's link register was saved, at `caller_link` */
    uint64_t caller_link;
};

/* Classifies a function by its name alone. */
enum go_site_kind go_kind_by_name(const char *name);
/* Returns false unless `pc` is in Go's own code. */
bool go_site_find(const struct go_binary *binary, uint64_t pc, bool exact, struct go_site *site);
/* The frame's size must not be negative. */
struct go_step go_site_step(const struct arch *arch, const struct go_site *site);

#endif
