/* Which methods are inlined at an address of a compiled method.
 *
 * The VM records that only for calls and for the polls at which a thread can be brought to a
 * safepoint. Records before and after another address prove nothing even if they agree, since whole
 * methods may lie between them without one. What does prove a chain is a loop's own poll: all of
 * the loop runs within one call of the method that the poll names.
 *
 * A chain owns nothing. */
#ifndef USTACK_RUNTIME_HOTSPOT_INLINING_H
#define USTACK_RUNTIME_HOTSPOT_INLINING_H

#include "model/limits.h"
#include "runtime/hotspot/code_cache.h"

struct scope_chain {
    struct scope scopes[LIMIT_INLINE_DEPTH]; /* the compiled method comes first */
    size_t count;                            /* 0 if the record is damaged */
    size_t sure;                             /* the later ones are only likely */
};

/* Reads the chain that ends in scope `innermost`. For 0, that is the compiled method alone. */
void inlining_read(struct vm *vm, const struct blob *blob, uint32_t innermost,
                   struct scope_chain *chain);
/* Turns the chain of a record near `pc` into what can be said of `pc` itself. */
void inlining_narrow(struct vm *vm, const struct blob *blob, uint64_t pc,
                     struct scope_chain *chain);

#endif
