#include "runtime/python/with.h"

enum { MOST_VALUES = 1024, MOST_BLOCKS = 20, MOST_MANAGERS = 256 };

struct search {
    struct python *python;
    struct python_claims found;
    /* The frames of the generators behind managers, which are searched after the caller's. */
    struct chain generators;
};

/* The frame lists its open blocks, each with how many values lie below it. */
static uint64_t depth_before_3_11(struct python *python, uint64_t frame)
{
    enum { BLOCK_SIZE = 12, LEVEL_OFFSET = 8 };
    const uint64_t count = python_integer(python, frame, PY_FRAME_BLOCK_COUNT, 4);
    uint64_t depth = 0;
    for (uint64_t i = 0; i < count && heap_require(python->heap, count <= MOST_BLOCKS); i++)
        depth = max_u64(depth, python_integer(python, frame + i * BLOCK_SIZE + LEVEL_OFFSET,
                                              PY_FRAME_BLOCKS, 4));
    return depth;
}

/* Each byte has six bits of the number, the highest first, and one that says whether more follow.
 */
static uint64_t read_table_number(struct reader *in)
{
    enum { BITS = 6, MORE = 1 << BITS };
    uint64_t value = 0;
    for (uint64_t byte = MORE; (byte & MORE) && !in->failed;) {
        byte = reader_integer(in, 1);
        value = value << BITS | (byte & (MORE - 1));
    }
    return value;
}

/* The code lists ranges of instructions, each with its handler and the values that this keeps. */
static uint64_t depth_since_3_11(struct python *python, const struct chain_frame *frame)
{
    enum { INSTRUCTION_SIZE = 2 };
    AUTO_BUFFER struct buffer table = python_bytes(
        python, python_word(python, frame->code, PY_CODE_HANDLERS), PYTHON_LONGEST_LINE_TABLE);
    const uint64_t at = (uint64_t)python_offset_in_code(python, frame) / INSTRUCTION_SIZE;
    for (struct reader in = {buffer_span(&table), false}; in.rest.size && !in.failed;) {
        const uint64_t start = read_table_number(&in), length = read_table_number(&in);
        read_table_number(&in);
        const uint64_t depth = read_table_number(&in) >> 1;
        if (at >= start && at - start < length && !in.failed)
            return depth;
    }
    return 0;
}

static bool is_exit_name(struct python *python, uint64_t name)
{
    return python_text_is(python, name, "__exit__") || python_text_is(python, name, "__aexit__");
}

static bool is_exit_function(struct python *python, uint64_t function)
{
    return python_is_a(python, function, "function") &&
           is_exit_name(python, python_word(python, function, PY_FUNCTION_NAME));
}

/* A method has its function and then its object, and a descriptor its type and then its name. From
 * 3.14 the method is not bound, and its object is in the next slot. */
static uint64_t manager_in(struct python *python, uint64_t slot)
{
    struct heap *heap = python->heap;
    const uint64_t value = python_reference(python, slot);
    if (python_is_a(python, value, "builtin_function_or_method")) {
        const uint64_t name = heap_word(heap, python_member(python, value, 0));
        return python_constant_is(python, name, "__exit__") ? python_member(python, value, 1) : 0;
    }
    if (python_is_a(python, value, "method"))
        return is_exit_function(python, python_member(python, value, 0))
                   ? python_member(python, value, 1)
                   : 0;
    const bool is_unbound =
        python->minor >= 14 && (python_is_a(python, value, "method_descriptor")
                                    ? is_exit_name(python, python_member(python, value, 1))
                                    : is_exit_function(python, value));
    return is_unbound ? python_reference(python, slot + heap->word_size) : 0;
}

static void add_generator(struct search *search, uint64_t generator)
{
    struct python *python = search->python;
    if (search->generators.count >= MOST_MANAGERS ||
        (!python_is_a(python, generator, "generator") &&
         !python_is_a(python, generator, "async_generator")))
        return;
    const uint64_t frame = python->minor < 11 ? python_word(python, generator, PY_GENERATOR_FRAME)
                                              : generator + python->offsets[PY_GENERATOR_FRAME];
    if (frame)
        python_add_frame(python, frame, &search->generators);
}

static void add_manager(struct search *search, uint64_t manager, uint64_t slot)
{
    struct python *python = search->python;
    if (python_is_a(python, manager, "_GeneratorContextManager") ||
        python_is_a(python, manager, "_AsyncGeneratorContextManager")) {
        add_generator(search, python_attribute(python, manager, "gen"));
        return;
    }
    const uint64_t lock =
        python_is_a(python, manager, "Condition") ? python_attribute(python, manager, "_lock") : 0;
    *PUSH(search->found.items, search->found.count) =
        (struct claim){.lock = lock ? lock : manager,
                       .evidence = heap_evidence(python->heap, slot, python->heap->word_size)};
}

/* Only the values that an exception would leave are sure to be live. One who is still entering a
 * statement has its __exit__ above those. */
static void search_frame(struct search *search, struct chain_frame frame)
{
    struct python *python = search->python;
    struct heap *heap = python->heap;
    if (!heap_require(heap, python_is_a(python, frame.code, "code")))
        return;
    const uint64_t depth = python->minor < 11 ? depth_before_3_11(python, frame.address)
                                              : depth_since_3_11(python, &frame);
    if (!depth || !heap_require(heap, depth <= MOST_VALUES) ||
        !heap_spend(heap, depth * sizeof(struct claim)))
        return;
    const uint64_t values =
        python->minor < 11
            ? python_word(python, frame.address, PY_FRAME_VALUES)
            : frame.address + python->offsets[PY_FRAME_LOCALS] +
                  python_integer(python, frame.code, PY_CODE_LOCAL_COUNT, 4) * heap->word_size;
    for (uint64_t i = 0; i < depth && !heap->failed; i++) {
        const uint64_t slot = values + i * heap->word_size, manager = manager_in(python, slot);
        if (manager)
            add_manager(search, manager, slot);
    }
}

/* Condition.wait() gives the lock up, though the statement around it stays open. It is the
 * innermost frame, or just outside the one that takes the lock back. */
static void drop_released(struct search *search, const struct chain *frames)
{
    enum { FRAMES_SEARCHED = 3 };
    struct python *python = search->python;
    struct python_claims *found = &search->found;
    for (size_t f = 0; found->count && f < min_size(frames->count, FRAMES_SEARCHED); f++) {
        if (!python_frame_is(python, &frames->items[f], ".py", "wait"))
            continue;
        const uint64_t self = python_local(python, frames->items[f].address, 0);
        const uint64_t lock =
            python_is_a(python, self, "Condition") ? python_attribute(python, self, "_lock") : 0;
        size_t kept = 0;
        for (size_t i = 0; i < found->count; i++)
            if (found->items[i].lock != lock)
                found->items[kept++] = found->items[i];
        found->count = kept;
    }
}

struct python_claims python_read_claims(struct python *python, const struct chain *frames)
{
    struct search search = {.python = python};
    for (size_t i = 0; i < frames->count && !python->heap->failed; i++) {
        inspection_beat(python->inspection);
        if (!frames->items[i].is_gap)
            search_frame(&search, frames->items[i]);
    }
    for (size_t i = 0; i < search.generators.count && !python->heap->failed; i++)
        search_frame(&search, search.generators.items[i]);
    chain_deinit(&search.generators);
    drop_released(&search, frames);
    return search.found;
}
