/* The machine code that HotSpot has generated, and what it records about each call in it.
 *
 * A blob owns nothing. The VM may free code at any time, so unreadable memory gives BLOB_NONE and
 * fails the heap. */
#ifndef USTACK_RUNTIME_HOTSPOT_CODE_CACHE_H
#define USTACK_RUNTIME_HOTSPOT_CODE_CACHE_H

#include "runtime/hotspot/vm.h"

enum blob_kind {
    BLOB_NONE,
    BLOB_INTERPRETER,
    BLOB_METHOD,
    BLOB_CALL_STUB,   /* through which the VM calls Java */
    BLOB_UPCALL_STUB, /* through which foreign code calls Java */
    BLOB_OTHER_STUB,
};

struct blob {
    enum blob_kind kind;
    uint64_t address;
    struct range code;
    uint64_t frame_size; /* in bytes, with the return address; 0 if it has no fixed one */
    uint64_t method;
    const char *name; /* may be NULL */
};

/* One of the methods that were inlined at some address, or the compiled method itself. */
struct scope {
    uint64_t method;
    uint32_t bytecode;
    uint32_t caller; /* the next scope outward, or 0 */
};

struct blob blob_at(struct vm *vm, uint64_t pc);
/* Tells whether the method's frame has been pushed by the time that its code reaches `pc`. */
bool blob_is_past_prologue(struct vm *vm, const struct blob *blob, uint64_t pc);
/* Tells whether `pc` stands in for a return address in a frame that is to be deoptimised. */
bool blob_is_deoptimising(struct vm *vm, const struct blob *blob, uint64_t pc);
/* Returns the innermost scope at the first described address from `pc` on, or 0. `*is_exact` tells
 * whether that address is `pc` itself. */
uint32_t blob_find_scope(struct vm *vm, const struct blob *blob, uint64_t pc, bool *is_exact);
struct scope blob_read_scope(struct vm *vm, const struct blob *blob, uint32_t scope);

#endif
