/* Finds the calls of Unlock and RUnlock that a goroutine has deferred. */
#include "runtime/go/goroutine.h"

struct search {
    struct go_census *census;
    const struct goroutine *goroutine;
    struct span bytes;
    struct go_releases found;
};

/* Most of what is read lies on the stack, of which only a running goroutine has no copy. */
static uint64_t read_integer(const struct search *search, uint64_t address, size_t size)
{
    const struct span copy =
        span_part(search->bytes, address - goroutine_stack_range(search->goroutine).start, size);
    return copy.size ? load_integer(copy.data, size)
                     : heap_integer(search->census->image.heap, address, size);
}

static bool may_go_on(const struct search *search)
{
    return search->census->locks.deferred_count <= GO_MOST_DEFERRED_CALLS;
}

/* The compiler wraps a deferred method in a function that says what it wraps. A method that was
 * made into a value has a wrapper with an ending of its own. */
static const char *method_of(const struct go_location *wrapper, size_t *length)
{
    const struct go_table *table = &wrapper->binary->table;
    const struct go_function *own = &wrapper->site.function;
    const struct span wrapped = span_part(go_table_data(table, own, GO_DATA_WRAPPED), 0, 4);
    struct go_function method;
    if (wrapped.size &&
        go_table_find(table, table->text + load_integer(wrapped.data, 4), &method)) {
        *length = strlen(method.name);
        return method.name;
    }
    *length = text_ends_with(own->name, "-fm") ? strlen(own->name) - strlen("-fm") : 0;
    return own->name;
}

/* A closure has its code, and then the method's receiver. */
static void examine_closure(struct search *search, uint64_t closure, struct lock_evidence evidence)
{
    static const struct {
        const char *method;
        bool reads;
    } releases[] = {{"sync.(*Mutex).Unlock", false},
                    {"sync.(*RWMutex).Unlock", false},
                    {"sync.(*RWMutex).RUnlock", true}};
    const uint8_t word = search->census->image.heap->word_size;
    search->census->locks.deferred_count++;
    const struct go_location wrapper =
        go_locate(search->census, read_integer(search, closure, word), true);
    if (!wrapper.binary)
        return;
    size_t length;
    const char *method = method_of(&wrapper, &length);
    for (size_t i = 0; i < COUNT_OF(releases); i++)
        if (length == strlen(releases[i].method) && text_starts_with(method, releases[i].method))
            *PUSH(search->found.items, search->found.count) = (struct go_release){
                read_integer(search, closure + word, word), releases[i].reads, evidence};
}

/* A frame's variables lie below its return address and its saved frame pointer, on CPUs that keep
 * those at the top. */
static uint64_t top_of_variables(const struct arch *arch, uint64_t caller_sp)
{
    static const uint8_t words[ARCH_COUNT] = {
        [ARCH_X86_64] = 2, [ARCH_I386] = 1, [ARCH_AARCH64] = 1, [ARCH_ARM] = 0};
    return caller_sp - (uint64_t)words[arch->id] * arch->word_size;
}

/* Most functions keep their deferred closures in their frames, with a byte that has a bit for each
 * one that is pending. The table gives the distances of those from the top of the variables. */
static void search_frame(struct search *search, const struct frame *frame)
{
    enum { MOST_IN_FRAME = 8 };
    struct go_census *census = search->census;
    const struct go_location location = go_locate(census, frame->pc, frame->exact);
    struct reader distances = {0};
    if (location.binary)
        distances.rest =
            go_table_data(&location.binary->table, &location.site.function, GO_DATA_DEFERS);
    if (!distances.rest.size)
        return;
    const uint8_t word = census->image.heap->word_size;
    const uint64_t top = top_of_variables(census->inspection->process->arch, frame[1].sp);
    const uint64_t bits_at = top - reader_varint(&distances), second = reader_varint(&distances);
    /* A function that is still in its prologue has no frame yet. */
    if (distances.failed || bits_at < frame->sp || bits_at >= top)
        return;
    const uint64_t bits = read_integer(search, bits_at, 1);
    /* Up to Go 1.21 each closure has a distance of its own, and later they are an array. */
    const bool are_scattered = census->layout.fields[DEFER_OLD_FRAME].size;
    for (uint64_t i = are_scattered ? min_u64(second, MOST_IN_FRAME) : MOST_IN_FRAME; i-- > 0;) {
        const uint64_t slot =
            are_scattered ? top - reader_varint(&distances) : top - second + i * word;
        if (bits >> i & 1 && slot >= frame->sp && slot < top)
            examine_closure(search, read_integer(search, slot, word),
                            (struct lock_evidence){bits_at, bits, 1});
    }
}

/* The rest, such as those in loops, are in a list. */
static void search_list(struct search *search)
{
    const struct heap_field *fields = search->census->layout.fields;
    const struct heap_field call = fields[DEFER_CLOSURE], next = fields[DEFER_NEXT];
    for (uint64_t record = search->goroutine->fields[G_DEFERS]; record && may_go_on(search);
         record = read_integer(search, record + next.offset, next.size)) {
        const uint64_t closure = read_integer(search, record + call.offset, call.size);
        examine_closure(search, closure,
                        (struct lock_evidence){record + call.offset, closure, call.size});
        inspection_beat(search->census->inspection);
    }
}

struct go_releases goroutine_find_releases(struct go_census *census,
                                           const struct goroutine *goroutine, struct span bytes)
{
    struct search search = {census, goroutine, bytes, {0}};
    for (size_t i = 0; i + 1 < goroutine->stack.count && may_go_on(&search); i++)
        search_frame(&search, &goroutine->stack.frames[i]);
    search_list(&search);
    return search.found;
}
