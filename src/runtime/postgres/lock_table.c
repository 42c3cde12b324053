#include "runtime/postgres/lock_table.h"

#include <inttypes.h>

#include "runtime/kit/locks.h"

/* Offsets in a LOCK, which stands for the thing that is locked. Its queue follows its list. */
enum { TAG_TYPE_AT = 14, LIST_AT = 24 };
/* The words of a PROCLOCK, which ties one backend to one LOCK. Two 32-bit sets of modes start at
 * TIE_MODES, those that are held first, and the link of the LOCK's list follows them. */
enum { TIE_LOCK, TIE_BACKEND, TIE_LEADER, TIE_MODES, SIZE_OF_MODES = 8 };
enum { RECORD_SEARCHED = 256, LONGEST_TYPE_NAME = 24 };

static const struct {
    const char *name;
    uint16_t conflicts; /* bit N stands for mode N */
} modes[] = {
    [1] = {"AccessShareLock", 0x100},  [2] = {"RowShareLock", 0x180},
    [3] = {"RowExclusiveLock", 0x1e0}, [4] = {"ShareUpdateExclusiveLock", 0x1f0},
    [5] = {"ShareLock", 0x1d8},        [6] = {"ShareRowExclusiveLock", 0x1f8},
    [7] = {"ExclusiveLock", 0x1fc},    [8] = {"AccessExclusiveLock", 0x1fe},
};

static const struct lock_kind postgres_lock = {.use = LOCK_HELD,
                                               .records_holder = true,
                                               .keyword = "postgres-lock",
                                               .name = "PostgreSQL lock"};

struct request {
    uint64_t lock, mode;
    uint64_t leader; /* the PGPROC that leads its parallel workers, or else its own */
};

struct search {
    struct heap *heap;
    const struct postgres_backend *backend;
    uint64_t request_at; /* in every PGPROC */
    struct request request;
    struct table blockers; /* the leaders */
    uint64_t first_blocker;
    struct lock_evidence evidence; /* of that one */
    bool is_cut;
};

static uint64_t word_of(struct heap *heap, uint64_t structure, uint64_t index)
{
    return heap_word(heap, structure + index * heap->word_size);
}

/* A waiter's PGPROC has the LOCK, the PROCLOCK that points back to both, and the wanted mode. */
static bool read_request(struct heap *heap, uint64_t record, uint64_t offset,
                         struct request *request)
{
    const uint64_t at = record + offset, lock = word_of(heap, at, 0), tie = word_of(heap, at, 1);
    const uint64_t mode = heap_integer(heap, at + UINT64_C(2) * heap->word_size, 4);
    if (!lock || !tie || !mode || mode >= COUNT_OF(modes) || word_of(heap, tie, TIE_LOCK) != lock ||
        word_of(heap, tie, TIE_BACKEND) != record)
        return false;
    *request = (struct request){lock, mode, word_of(heap, tie, TIE_LEADER)};
    return true;
}

static bool find_request(struct search *search)
{
    for (; search->request_at < RECORD_SEARCHED; search->request_at += search->heap->word_size)
        if (read_request(search->heap, search->backend->record, search->request_at,
                         &search->request))
            return true;
    return false;
}

/* A PGPROC has transaction ids that may equal the pid, but its latch has only flags before it. */
static uint64_t find_pid_offset(struct heap *heap, const struct postgres_backend *backend)
{
    enum { FIRST_OFFSET = 8, LAST_OFFSET = 12 };
    const uint64_t latch_at = backend->latch - backend->record;
    for (uint64_t at = FIRST_OFFSET; latch_at < RECORD_SEARCHED && at <= LAST_OFFSET; at += 4)
        if (heap_integer(heap, backend->latch + at, 4) == backend->pid)
            return latch_at + at;
    return 0;
}

/* Workers of one parallel query do not block each other, and their leader stands for them. */
static void consider(struct search *search, uint64_t leader, uint64_t its_modes,
                     struct lock_evidence evidence)
{
    if (!(its_modes & modes[search->request.mode].conflicts) || leader == search->request.leader ||
        !heap_require(search->heap, leader != 0))
        return;
    table_add_new(&search->blockers, leader);
    if (search->first_blocker)
        return;
    search->first_blocker = leader;
    search->evidence = evidence;
}

/* Both lists are rings, in which a link is the previous one and then the next. */
static uint64_t next_link(struct search *search, uint64_t link, size_t steps)
{
    const uint64_t next = word_of(search->heap, link, 1);
    search->is_cut |= steps > POSTGRES_MOST_IN_LIST;
    heap_require(search->heap, !search->is_cut && word_of(search->heap, next, 0) == link);
    return next;
}

static void search_holders(struct search *search)
{
    struct heap *heap = search->heap;
    const uint64_t head = search->request.lock + LIST_AT;
    const uint64_t modes_at = (uint64_t)TIE_MODES * heap->word_size;
    size_t steps = 0;
    for (uint64_t link = head; (link = next_link(search, link, steps++)) != head;) {
        const uint64_t tie = link - SIZE_OF_MODES - modes_at;
        if (!heap_require(heap, word_of(heap, tie, TIE_LOCK) == search->request.lock))
            return;
        consider(search, word_of(heap, tie, TIE_LEADER), heap_integer(heap, tie + modes_at, 4),
                 heap_evidence(heap, tie, (uint8_t)(modes_at + 4)));
    }
}

/* One who came earlier and wants a conflicting mode goes first, so a SELECT waits behind an ALTER
 * TABLE. The queue is linked at the start of each PGPROC. */
static void search_queue(struct search *search)
{
    struct heap *heap = search->heap;
    const uint8_t pair = (uint8_t)(2 * heap->word_size);
    size_t steps = 0;
    for (uint64_t record = search->request.lock + LIST_AT + pair;
         (record = next_link(search, record, steps++)) != search->backend->record;) {
        struct request earlier = {0};
        if (!heap_require(heap, read_request(heap, record, search->request_at, &earlier) &&
                                    earlier.lock == search->request.lock))
            return;
        consider(search, earlier.leader, UINT64_C(1) << earlier.mode,
                 heap_evidence(heap, record + search->request_at, pair));
    }
}

static void add_type_name(struct buffer *out, const struct search *search)
{
    struct heap *heap = search->heap;
    const struct range names = search->backend->type_names;
    const uint64_t type = heap_integer(heap, search->request.lock + TAG_TYPE_AT, 1);
    const uint64_t text =
        type < range_size(names) / heap->word_size ? word_of(heap, names.start, type) : 0;
    for (uint64_t letter; text && out->size < LONGEST_TYPE_NAME &&
                          (letter = heap_integer(heap, text + out->size, 1));)
        buffer_add_integer(out, letter, 1);
    if (!out->size)
        buffer_format(out, "type %" PRIu64, type);
}

/* The words are those of pg_locks. An advisory lock's key comes from a query, so it is left out. */
static void describe(const struct search *search, struct lock *lock)
{
    static const char *const in_relation[] = {"relation", "extend", "page", "tuple", NULL};
    const uint64_t tag = search->request.lock;
    AUTO_BUFFER struct buffer what = {0};
    add_type_name(&what, search);
    if (text_equal(buffer_text(&what), "transactionid"))
        buffer_format(&what, " %" PRIu64, heap_integer(search->heap, tag, 4));
    else if (text_among(buffer_text(&what), in_relation))
        buffer_format(&what, "%s %" PRIu64,
                      text_equal(buffer_text(&what), "relation") ? "" : " of relation",
                      heap_integer(search->heap, tag + 4, 4));
    AUTO_FREE char *subject =
        text_format("on %s (wanted as %s)", buffer_text(&what), modes[search->request.mode].name);
    *lock = (struct lock){.kind = postgres_lock,
                          .address = tag,
                          .holder = HOLDER_CHANGING,
                          .shared = true,
                          .is_for_session = true};
    lock_set_subject(lock, subject);
}

static enum postgres_reading name_blocker(struct search *search, struct lock *lock)
{
    struct heap *heap = search->heap;
    const uint64_t pid_at = find_pid_offset(heap, search->backend);
    if (!pid_at) {
        lock->holder = HOLDER_NOT_RECORDED;
        return POSTGRES_UNKNOWN_LAYOUT;
    }
    heap->failed = false;
    search_holders(search);
    const bool is_queued = !search->first_blocker;
    if (is_queued)
        search_queue(search);
    const uint64_t pid = heap_integer(heap, search->first_blocker + pid_at, 4);
    if (heap->failed || !search->first_blocker || pid > INT32_MAX)
        return search->is_cut ? POSTGRES_TOO_MANY : POSTGRES_CHANGING;
    if (!pid) {
        lock->holder = HOLDER_NOT_RECORDED;
        lock->evidence = search->evidence;
        return POSTGRES_BLOCKED_BY_PREPARED;
    }
    lock_set_holder(lock, (int32_t)pid, search->evidence);
    lock->owner_is_ahead = is_queued;
    lock->other_holders = (uint32_t)search->blockers.count - 1;
    return POSTGRES_BLOCKED;
}

enum postgres_reading postgres_read_wait(struct heap *heap, const struct postgres_backend *backend,
                                         struct lock *lock)
{
    struct search search = {.heap = heap, .backend = backend};
    if (!find_request(&search))
        return POSTGRES_NO_WAIT;
    describe(&search, lock);
    const enum postgres_reading reading = name_blocker(&search, lock);
    table_deinit(&search.blockers);
    return reading;
}
