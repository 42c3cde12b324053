/* ZGC keeps flags in every reference, and mends a reference to a moved object only on its next use.
 *
 * So a reference that is read from outside may be stale, and must be followed through here. `struct
 * zgc` owns nothing. */
#ifndef USTACK_RUNTIME_HOTSPOT_ZGC_H
#define USTACK_RUNTIME_HOTSPOT_ZGC_H

#include "runtime/hotspot/vm.h"

/* All zero for other collectors. */
struct zgc {
    uint64_t stale_flags;
    uint64_t stale_flags_at; /* the variable that has them, which changes before any object moves */
    uint64_t flag_shift;
    /* The table of moved objects, which the generational collector does not export. */
    uint64_t forwardings, offset_mask, fresh_flags;
};

struct zgc zgc_read(struct vm *vm);
/* Returns where the object is now, or 0 if that cannot be told, which fails the heap. */
uint64_t zgc_follow(const struct zgc *zgc, struct vm *vm, uint64_t reference);

#endif
