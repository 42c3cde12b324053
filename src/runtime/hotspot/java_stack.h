/* Builds a Java thread's whole stack, in which runs of native and of Java frames take turns.
 *
 * If damage leaves it without a single Java method, the thread keeps its native stack. */
#ifndef USTACK_RUNTIME_HOTSPOT_JAVA_STACK_H
#define USTACK_RUNTIME_HOTSPOT_JAVA_STACK_H

#include "runtime/hotspot/vm.h"

struct java_stack_outcome {
    /* What the VM now records about the thread fits the moment at which it was captured. */
    bool is_current;
    bool found_damage;
};

/* Replaces the thread's stack if it has any frame in generated code. A thread has no address if
 * the VM does not list it, as when it has ended since it was captured. */
struct java_stack_outcome java_stack_rebuild(struct vm *vm, const struct known_thread *known);

#endif
