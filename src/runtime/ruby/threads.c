/* Ties Ruby's threads to the captured ones. Each Ractor has a ring of threads and a global lock of
 * its own. Ruby 2.7 has no Ractors, and keeps both in the VM. */
#include "model/limits.h"
#include "runtime/ruby/reader.h"

enum { LISTING_ATTEMPTS = 8 };
enum { RING_PREVIOUS = 8, VM_RACTORS = 8, VM_GVL_IN_2_7 = 8 };

struct listing {
    struct ruby *ruby;
    struct table seen;
    size_t parked; /* M:N threads that are on no native thread */
};

uint64_t ruby_pthread(struct ruby *ruby, uint64_t thread)
{
    const uint64_t native =
        ruby->layout.of[RB_THREAD_NATIVE] ? ruby_word(ruby, thread, RB_THREAD_NATIVE) : thread;
    return native ? ruby_word(ruby, native, RB_PTHREAD) : 0;
}

static void name_thread(struct ruby *ruby, const struct known_thread *known)
{
    const uint64_t name = ruby_word(ruby, known->address + ruby->group_offset, RB_GROUP_TO_NAME);
    if (ruby_is_a(ruby, name, RUBY_STRING))
        text_replace(&known->thread->runtime.name, ruby_string(ruby, name));
}

/* The thread may have ended since, so that what it points to is unreadable. That is no damage. */
static void add_thread(struct listing *listing, uint64_t thread, uint64_t gvl)
{
    struct ruby *ruby = listing->ruby;
    struct roster *roster = &ruby->inspection->roster;
    listing->parked +=
        ruby->layout.version >= RUBY_VERSION(3, 3) && !ruby_word(ruby, thread, RB_THREAD_NATIVE);
    const uint64_t pthread = ruby_pthread(ruby, thread);
    const uint64_t tid = heap_integer(ruby->heap, inspection_tid_in(ruby->inspection, pthread), 4);
    const struct known_thread *known =
        roster_find(roster, BY_TID, tid) ? roster_enrol(roster, tid, thread) : NULL;
    if (known) {
        roster_link(roster, known, BY_RECORD, thread);
        roster_link(roster, known, BY_PTHREAD, pthread);
        ruby->gvls[known - roster->items] = gvl;
        name_thread(ruby, known);
    }
    ruby->heap->failed = false;
}

/* Returns the next node of a ring, or 0 at its head. One that has left the ring is nonsense. */
static uint64_t next_node(struct listing *listing, uint64_t head, uint64_t node)
{
    struct heap *heap = listing->ruby->heap;
    const uint64_t next = heap_word(heap, node);
    inspection_beat(listing->ruby->inspection);
    return heap_require(heap, heap_word(heap, next + RING_PREVIOUS) == node) && next != head &&
                   heap_require(heap, listing->seen.count < LIMIT_THREADS &&
                                          table_add_new(&listing->seen, next))
               ? next
               : 0;
}

static void list_ring(struct listing *listing, uint64_t head, uint64_t gvl)
{
    struct ruby *ruby = listing->ruby;
    for (uint64_t thread = head; (thread = next_node(listing, head, thread));)
        if (heap_require(ruby->heap, ruby_word(ruby, thread, RB_THREAD_VM) == ruby->vm))
            add_thread(listing, thread, gvl);
}

/* The main thread and the main Ractor are the first of their rings. That shows how far a Ractor's
 * ring of threads lies from its own node. */
static void list_threads(struct listing *listing)
{
    struct ruby *ruby = listing->ruby;
    const uint64_t main_ring =
        heap_word(ruby->heap, ruby_word(ruby, ruby->vm, RB_VM_MAIN_THREAD) + RING_PREVIOUS);
    if (ruby->layout.version < RUBY_VERSION(3, 0)) {
        list_ring(listing, main_ring, ruby->vm + VM_GVL_IN_2_7);
        return;
    }
    const uint64_t head = ruby->vm + VM_RACTORS;
    const uint64_t distance = heap_word(ruby->heap, head) - main_ring;
    for (uint64_t node = head; (node = next_node(listing, head, node));)
        list_ring(listing, node - distance, node - distance + ruby->layout.of[RB_RING_TO_GVL]);
}

/* A thread that starts or ends can break a ring under our feet. */
void ruby_read_threads(struct ruby *ruby)
{
    struct inspection *inspection = ruby->inspection;
    struct listing listing = {.ruby = ruby};
    ruby->gvls = ALLOCATE(uint64_t, inspection->roster.count + 1);
    for (int attempt = 1;; attempt++) {
        list_threads(&listing);
        table_deinit(&listing.seen);
        if (!ruby->heap->failed || attempt == LISTING_ATTEMPTS)
            break;
        listing = (struct listing){.ruby = ruby};
        roster_reset(&inspection->roster, inspection->process);
        heap_restart(ruby->heap);
    }
    if (ruby->heap->failed)
        inspection_note_damage(inspection);
    if (listing.parked)
        inspection_note(inspection,
                        "%zu of Ruby's M:N threads %s on no native thread, and not shown",
                        listing.parked, listing.parked == 1 ? "is" : "are");
}

/* An M:N thread may have moved to another native thread since it was listed. */
uint64_t ruby_context(struct ruby *ruby, const struct known_thread *known)
{
    const uint64_t context = ruby_word(ruby, known->address, RB_THREAD_CONTEXT);
    const uint64_t pthread = ruby_pthread(ruby, known->address);
    heap_require(ruby->heap,
                 ruby_word(ruby, context, RB_CONTEXT_THREAD) == known->address &&
                     roster_find(&ruby->inspection->roster, BY_PTHREAD, pthread) == known);
    return context;
}

bool ruby_has_ended(struct interpreter *interpreter, const struct known_thread *known)
{
    struct ruby *ruby = CONTAINER_OF(interpreter, struct ruby, interpreter);
    ruby_context(ruby, known);
    return ruby->heap->failed;
}
