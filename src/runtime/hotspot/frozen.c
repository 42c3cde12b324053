#include "runtime/hotspot/frozen.h"

#include "runtime/hotspot/frames.h"
#include "runtime/hotspot/method.h"
#include "runtime/kit/placing.h"
#include "runtime/kit/sure.h"

#define CHUNK "jdk/internal/vm/StackChunk"

enum { MOST_CHUNKS = 1024, MOST_CHUNK_WORDS = (4 << 20) / VM_WORD, MOST_SITES = 1 << 18 };

/* Every frame ends with its caller's frame pointer and the return address. */
enum { RECORD_WORDS = 2 };

struct span pieces_add(struct pieces *pieces, struct heap *heap, struct range range)
{
    const size_t size = range_size(range);
    uint8_t *bytes = buffer_reserve(&pieces->bytes, size + 1);
    heap_read(heap, range.start, bytes, size);
    pieces->bytes.size += size;
    *PUSH(pieces->ranges, pieces->count) = range;
    return (struct span){bytes, size};
}

bool *pieces_compare(const struct pieces *pieces, const struct inspection *inspection)
{
    AUTO_FREE struct span *before = ALLOCATE(struct span, pieces->count);
    bool *changed = ALLOCATE(bool, pieces->count);
    for (size_t i = 0, at = 0; i < pieces->count; at += before[i++].size)
        before[i] = (struct span){pieces->bytes.data + at, range_size(pieces->ranges[i])};
    sure_compare(inspection, pieces->ranges, pieces->count, before, changed);
    return changed;
}

void pieces_deinit(struct pieces *pieces)
{
    free(pieces->ranges);
    buffer_deinit(&pieces->bytes);
    *pieces = (struct pieces){0};
}

/* Reading */

struct frozen_site {
    enum blob_kind kind;
    uint64_t frame_words;
    /* If the frame is to be deoptimised, it keeps its real return address in this word. */
    bool is_deoptimising;
    uint64_t saved_pc_word;
};

void frozen_forget(struct frozen_reader *reader)
{
    free(reader->sites);
    table_deinit(&reader->site_by_pc);
    *reader = (struct frozen_reader){.heap = reader->heap};
}

static struct frozen_site site_at(struct frozen_reader *reader, uint64_t pc)
{
    const size_t index = table_find(&reader->site_by_pc, pc);
    if (index != NOT_FOUND)
        return reader->sites[index];
    struct vm *vm = reader->heap->vm;
    const struct blob blob = blob_at(vm, pc);
    struct frozen_site site = {.kind = blob.kind, .frame_words = blob.frame_size / VM_WORD};
    if (blob.kind == BLOB_METHOD && !method_is_native(vm, blob.method)) {
        site.is_deoptimising = blob_is_deoptimising(vm, &blob, pc);
        site.saved_pc_word = vm_read(vm, blob.address, "nmethod::_orig_pc_offset") / VM_WORD;
    }
    if (reader->site_count < MOST_SITES) {
        table_add(&reader->site_by_pc, pc, reader->site_count);
        *PUSH(reader->sites, reader->site_count) = site;
    }
    return site;
}

/* A chunk's live words. Positions in them are counted in words, and so are the links between its
 * frames, which are relative so that the collector can move it. */
struct chunk {
    struct vm *vm;
    struct span words;
    uint64_t sp;
    uint64_t own_sp; /* an interpreted callee moves `sp`, and this is where it was before */
};

static uint64_t word_at(const struct chunk *chunk, uint64_t position)
{
    const bool is_inside = position < chunk->words.size / VM_WORD;
    heap_require(chunk->vm->heap, is_inside);
    return is_inside ? load_integer(chunk->words.data + position * VM_WORD, VM_WORD) : 0;
}

/* A key has two words for each frame: an interpreted method and its bytecode pointer, or else 0 and
 * a return address. */
static void add_to_key(struct buffer *key, uint64_t method, uint64_t pointer)
{
    buffer_add_integer(key, method, VM_WORD);
    buffer_add_integer(key, pointer, VM_WORD);
}

/* The locals of the chunk's last frame reach its end. */
static void step_interpreted(struct chunk *chunk, struct buffer *key)
{
    const uint64_t bytecode_slot = interpreter_bytecode_slot(chunk->vm);
    const uint64_t record = chunk->sp - RECORD_WORDS, fp = record + word_at(chunk, record);
    const uint64_t end = chunk->words.size / VM_WORD;
    add_to_key(key, word_at(chunk, fp - METHOD_SLOT), word_at(chunk, fp - bytecode_slot));
    const uint64_t locals = fp + word_at(chunk, fp - (bytecode_slot - 1));
    chunk->own_sp = fp + word_at(chunk, fp - CALLER_SP_SLOT);
    chunk->sp = locals + 1 >= end ? UINT64_MAX : fp + RECORD_WORDS;
}

static void step_compiled(struct chunk *chunk, const struct frozen_site *site, uint64_t pc,
                          struct buffer *key)
{
    if (site->kind == BLOB_METHOD)
        add_to_key(key, 0,
                   site->is_deoptimising ? word_at(chunk, chunk->own_sp + site->saved_pc_word)
                                         : pc);
    chunk->sp = chunk->own_sp += site->frame_words;
}

static void read_frames(struct frozen_reader *reader, struct chunk chunk, struct buffer *key)
{
    struct heap *memory = chunk.vm->heap;
    const uint64_t mask = chunk.vm->inspection->process->pointer_mask;
    while (chunk.sp < chunk.words.size / VM_WORD - RECORD_WORDS && !memory->failed) {
        const uint64_t before = chunk.sp, pc = word_at(&chunk, chunk.sp - 1) & mask;
        const struct frozen_site site = site_at(reader, pc);
        if (site.kind == BLOB_INTERPRETER)
            step_interpreted(&chunk, key);
        else
            step_compiled(&chunk, &site, pc, key);
        heap_require(memory, chunk.sp > before && site.kind != BLOB_NONE);
    }
}

/* The frames end where the arguments of the last one begin. Early updates of Java 21 keep the size
 * of those instead. */
static uint64_t bottom_of(struct java_heap *heap, uint64_t chunk, uint64_t size)
{
    return java_field(heap, chunk, CHUNK, "bottom")
               ? java_number(heap, chunk, CHUNK, "bottom", 4)
               : size - java_number(heap, chunk, CHUNK, "argsize", 4);
}

static void read_chunk(struct frozen_reader *reader, uint64_t chunk, struct pieces *pieces,
                       struct buffer *key)
{
    struct java_heap *heap = reader->heap;
    struct heap *memory = heap->vm->heap;
    const struct range header = java_extent(heap, chunk);
    pieces_add(pieces, memory, header);
    const uint64_t size = java_number(heap, chunk, CHUNK, "size", 4);
    const uint64_t sp = java_number(heap, chunk, CHUNK, "sp", 4), first = sp - RECORD_WORDS;
    const uint64_t bottom = bottom_of(heap, chunk, size);
    if (sp >= bottom || !heap_require(memory, first < sp && bottom <= size) ||
        !heap_require(memory, bottom - first <= MOST_CHUNK_WORDS) ||
        !heap_spend(memory, bottom - first))
        return;
    const struct span words =
        pieces_add(pieces, memory,
                   (struct range){header.end + first * VM_WORD, header.end + bottom * VM_WORD});
    read_frames(reader, (struct chunk){heap->vm, words, RECORD_WORDS, RECORD_WORDS}, key);
}

static uint64_t newest_chunk(struct java_heap *heap, uint64_t continuation)
{
    return java_follow(heap, continuation, "jdk/internal/vm/Continuation", "tail");
}

void frozen_read(struct frozen_reader *reader, uint64_t continuation, struct pieces *pieces,
                 struct buffer *key)
{
    struct java_heap *heap = reader->heap;
    const size_t most_bytes = pieces->bytes.size + (size_t)MOST_CHUNK_WORDS * VM_WORD;
    uint64_t chunk = newest_chunk(heap, continuation);
    for (int count = 0; chunk && heap_require(heap->vm->heap, count < MOST_CHUNKS &&
                                                                  pieces->bytes.size < most_bytes &&
                                                                  !java_was_moved(heap, chunk));
         count++, chunk = java_follow(heap, chunk, CHUNK, "parent"))
        read_chunk(reader, chunk, pieces, key);
}

struct range frozen_locked_objects(struct java_heap *heap, uint64_t continuation)
{
    const uint64_t chunk = newest_chunk(heap, continuation);
    const uint64_t field = java_field(heap, chunk, CHUNK, "lockStackSize");
    const uint64_t count = field ? heap_integer(heap->vm->heap, field, 1) : 0;
    const uint64_t first = count ? java_extent(heap, chunk).end : 0;
    return (struct range){first, first + count * VM_WORD};
}

/* Naming */

void frozen_add_place(struct stack *stack, struct place place)
{
    const bool is_plumbing = text_starts_with(place.function, "jdk.internal.vm.Continuation.");
    if (is_plumbing && text_ends_with(place.function, ".enter"))
        stack->end = END_OUTERMOST;
    if (is_plumbing) {
        place_deinit(&place);
        return;
    }
    /* With no address, a stack is the same whether its methods are compiled or not. */
    *PUSH(stack->frames, stack->count) = (struct frame){.method = METHOD_RECORDED};
    stack_name_last(stack, place);
}

static bool add_method(struct vm *vm, struct stack *stack, uint64_t method, uint32_t bytecode)
{
    struct place place;
    if (!method_place(vm, method, bytecode, &place))
        return false;
    heap_spend(vm->heap, sizeof(struct frame) + sizeof place + strlen(place.function));
    frozen_add_place(stack, place);
    return !vm->heap->exceeds_limits;
}

static bool add_compiled(struct vm *vm, struct stack *stack, uint64_t pc)
{
    const struct blob blob = blob_at(vm, pc);
    if (blob.kind != BLOB_METHOD)
        return false;
    if (method_is_native(vm, blob.method))
        return add_method(vm, stack, blob.method, NO_BYTECODE);
    bool is_exact;
    struct scope scope = {.caller = blob_find_scope(vm, &blob, pc, &is_exact)};
    for (int depth = 0; is_exact && scope.caller && depth < LIMIT_INLINE_DEPTH; depth++) {
        scope = blob_read_scope(vm, &blob, scope.caller);
        if (!add_method(vm, stack, scope.method, scope.bytecode))
            return false;
    }
    return is_exact && !scope.caller;
}

void frozen_name(struct vm *vm, struct span key, struct stack *stack)
{
    /* A thread that has yet to run has no frames. */
    stack->end = key.size ? END_NO_UNWIND_INFO : END_OUTERMOST;
    bool goes_on = true;
    for (struct reader in = {.rest = key}; goes_on && in.rest.size;) {
        const uint64_t method = reader_integer(&in, VM_WORD),
                       pointer = reader_integer(&in, VM_WORD);
        if (stack->count >= HEAP_MOST_FRAMES) {
            stack->end = END_FRAME_LIMIT;
            return;
        }
        goes_on = method ? add_method(vm, stack, method, method_bytecode_index(vm, method, pointer))
                         : add_compiled(vm, stack, pointer);
    }
}
