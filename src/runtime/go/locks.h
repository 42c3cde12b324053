/* What goroutines wait for in memory, and which of them likely hold the mutexes.
 *
 * Go's mutexes record no owner, but `defer mu.Unlock()` leaves a claim. Each goroutine's wait and
 * claims are noted as it is read, and are matched once all have been. A zeroed `struct go_locks` is
 * empty. It borrows the waits, which their tasks own. What is left out is said in a note. */
#ifndef USTACK_RUNTIME_GO_LOCKS_H
#define USTACK_RUNTIME_GO_LOCKS_H

#include "runtime/kit/claims.h"

struct go_census;
struct goroutine;

/* docs/runtimes.md lists these. The first holds for mutexes, and again for all other waits. */
enum { GO_MOST_WAITS = 1 << 14, GO_MOST_SIGNALS_OF_STACK = 128, GO_MOST_DEFERRED_CALLS = 1 << 20 };

struct go_locks {
    struct claims claims;
    /* A writer that waits for readers to leave already keeps everyone else out. */
    struct claims pending_writers;
    struct wait **waits; /* those for mutexes */
    size_t wait_count, signal_count, deferred_count;
    /* How many goroutines with each stack have had their channels or conditions named. */
    size_t *signals_of_stack;
    size_t stack_count;
    struct table stack_index;
    bool lacks_waits, lacks_signals, lacks_layout;
};

/* A pending call of Unlock or RUnlock. */
struct go_release {
    uint64_t lock;
    bool reads;
    struct lock_evidence evidence;
};

struct go_releases {
    struct go_release *items;
    size_t count;
};

/* `bytes` are those of goroutine_stack_range(). The caller frees the items. */
struct go_releases goroutine_find_releases(struct go_census *census,
                                           const struct goroutine *goroutine, struct span bytes);
/* Files the walked goroutine's claims, and gives it its `wait` if it has one that is known. The
 * heap must have no page from before the goroutine was read. */
void goroutine_find_locks(struct go_census *census, struct goroutine *goroutine, struct span bytes);
/* Names the holders, confirms the waits, and frees the census's `locks`. */
void go_match_locks(struct go_census *census);

#endif
