/* Follows a fiber's control frames and names them.
 *
 * A frame's `code` is its instruction sequence, or for a C method its method entry. */
#include "runtime/ruby/reader.h"

enum { CONTEXT_STACK = 0, CONTEXT_STACK_WORDS = 8, CONTEXT_FRAME = 16 };
enum { FRAME_PC = 0, FRAME_CODE = 16, FRAME_SELF = 24, FRAME_ENVIRONMENT = 32 };
/* Both kinds of code point to their definitions with the same member. */
enum { CODE_DEFINITION = 16 };
/* An environment has the frame's flags, and the method entry this far before them. */
enum { ENVIRONMENT_METHOD = 16 };
enum { KIND_MASK = 0x7fff0001, ENDS_EVALUATOR = 0x20 };
enum frame_kind {
    KIND_METHOD = 0x11110001,
    KIND_BLOCK = 0x22220001,
    KIND_CLASS = 0x33330001,
    KIND_TOP = 0x44440001,
    KIND_C_METHOD = 0x55550001,
    KIND_C_BLOCK = 0x66660001,
    KIND_EVAL = 0x77770001,
    KIND_RESCUE = 0x78880001,
    KIND_DUMMY = 0x79990001,
};

uint64_t ruby_receiver(struct ruby *ruby, uint64_t frame)
{
    return heap_word(ruby->heap, frame + FRAME_SELF);
}

/* Making a Proc moves an environment to a new allocation, which no plan can foresee. What is read
 * of it stays the same until it is collected, so it need not be of the moment. */
static uint64_t read_environment(struct heap *heap, struct range stack, uint64_t address)
{
    const bool left_moment = heap->left_moment;
    const uint64_t word = heap_word(heap, address);
    if (address - stack.start >= range_size(stack))
        heap->left_moment = left_moment;
    return word;
}

/* The top frame of a C extension that is being loaded has no pc, and no evaluator runs it. */
static void add_frame(struct heap *heap, struct range stack, uint64_t address, struct chain *chain)
{
    const uint64_t environment = heap_word(heap, address + FRAME_ENVIRONMENT);
    const uint64_t flags = read_environment(heap, stack, environment);
    struct chain_frame frame = {.address = address,
                                .code = heap_word(heap, address + FRAME_CODE),
                                .instruction = heap_word(heap, address + FRAME_PC),
                                .ends_evaluator = (flags & ENDS_EVALUATOR) != 0};
    switch (flags & KIND_MASK) {
    case KIND_DUMMY:
    case KIND_C_BLOCK:
        return;
    case KIND_TOP:
        if (!frame.instruction)
            return;
        break;
    case KIND_C_METHOD:
        heap_require(heap, !frame.code);
        frame.code = read_environment(heap, stack, environment - ENVIRONMENT_METHOD);
        break;
    case KIND_METHOD:
    case KIND_BLOCK:
    case KIND_CLASS:
    case KIND_EVAL:
    case KIND_RESCUE:
        break;
    default:
        heap->failed = true;
    }
    chain_add(chain, heap, frame);
}

/* Frames fill the fiber's stack from its end. A thread that has finished has no stack. */
void ruby_read_chain(struct interpreter *interpreter, const struct known_thread *known,
                     struct chain *chain)
{
    struct ruby *ruby = CONTAINER_OF(interpreter, struct ruby, interpreter);
    struct heap *heap = ruby->heap;
    const uint64_t context = ruby_context(ruby, known), size = ruby->layout.of[RB_FRAME_SIZE];
    const uint64_t start = heap_word(heap, context + CONTEXT_STACK);
    const struct range stack = {start,
                                start + heap_word(heap, context + CONTEXT_STACK_WORDS) * RUBY_WORD};
    uint64_t frame = heap_word(heap, context + CONTEXT_FRAME);
    if (!start || !heap_require(heap, frame >= stack.start && frame <= stack.end &&
                                          (stack.end - frame) % size == 0))
        return;
    for (; frame < stack.end && heap_spend(heap, RUBY_WORD); frame += size)
        add_frame(heap, stack, frame, chain);
    ruby_anchor_frames(ruby, context, chain);
}

/* Counts the entries of a line table that begin at or before a position. The first positions have
 * their counts written out. Then come blocks with a bit for each position, and with the counts
 * before the block and before each of its words. */
static uint64_t count_entries(struct heap *heap, uint64_t index, uint64_t position)
{
    enum { WRITTEN_OUT = 54, COUNTS_IN_WORD = 9, COUNT_BITS = 7, FIRST_BLOCK = 48 };
    enum { BLOCK_SIZE = 80, IN_BLOCK = 512, WORD_COUNTS = 8, WORD_COUNT_BITS = 9, BITS = 16 };
    if (position < WRITTEN_OUT)
        return heap_word(heap, index + position / COUNTS_IN_WORD * RUBY_WORD) >>
                   (position % COUNTS_IN_WORD * COUNT_BITS) &
               ((1U << COUNT_BITS) - 1);
    position -= WRITTEN_OUT;
    const uint64_t block = index + FIRST_BLOCK + position / IN_BLOCK * BLOCK_SIZE;
    const uint64_t word = position % IN_BLOCK / 64;
    const uint64_t before_word =
        word ? heap_word(heap, block + WORD_COUNTS) >> ((word - 1) * WORD_COUNT_BITS) : 0;
    const uint64_t bits = heap_word(heap, block + BITS + word * RUBY_WORD) << (63 - position % 64);
    return heap_integer(heap, block, 4) + (before_word & ((1U << WORD_COUNT_BITS) - 1)) +
           (uint64_t)__builtin_popcountll(bits);
}

/* The pc is past the instruction that runs. A JIT's new frame has a stale one, and so no line. */
static uint32_t line_at(struct ruby *ruby, uint64_t body, uint64_t pc)
{
    enum { BODY_LENGTH = 4, BODY_INSTRUCTIONS = 8, LINES_COUNT = 16, LINES_INDEX = 24 };
    struct heap *heap = ruby->heap;
    const uint64_t past = (pc - heap_word(heap, body + BODY_INSTRUCTIONS)) / RUBY_WORD;
    const uint64_t lines = body + ruby->layout.of[RB_BODY_LINES];
    const uint64_t count = heap_integer(heap, lines + LINES_COUNT, 4);
    if (past > heap_integer(heap, body + BODY_LENGTH, 4) || !count)
        return 0;
    const uint64_t entry =
        count == 1
            ? 0
            : count_entries(heap, heap_word(heap, lines + LINES_INDEX), past ? past - 1 : 0) - 1;
    if (!heap_require(heap, entry < count))
        return 0;
    const uint64_t line =
        heap_integer(heap, heap_word(heap, lines) + entry * ruby->layout.of[RB_LINE_SIZE], 4);
    return line <= INT32_MAX ? (uint32_t)line : 0;
}

/* An eval goes by the name of the code around it. From 3.4 it has no copy of that name. */
static char *read_label(struct ruby *ruby, uint64_t body)
{
    enum { BODY_KIND = 0, BODY_OF_EVAL = 6, BODY_LABEL = 80, MOST_NESTED = 64 };
    struct heap *heap = ruby->heap;
    for (int i = 0; i < MOST_NESTED && heap_integer(heap, body + BODY_KIND, 4) == BODY_OF_EVAL &&
                    ruby_word(ruby, body, RB_BODY_PARENT);
         i++)
        body = heap_word(heap, ruby_word(ruby, body, RB_BODY_PARENT) + CODE_DEFINITION);
    return ruby_string(ruby, heap_word(heap, body + BODY_LABEL));
}

/* The path is a string, or a pair of the path as it was given and the real one. */
static struct place name_ruby_code(struct ruby *ruby, uint64_t body, uint64_t pc)
{
    enum { BODY_PATH = 64 };
    const uint64_t path = heap_word(ruby->heap, body + BODY_PATH);
    return (struct place){.function = read_label(ruby, body),
                          .source = ruby_string(ruby, ruby_is_a(ruby, path, RUBY_ARRAY)
                                                          ? ruby_element(ruby, path, 0)
                                                          : path),
                          .line = line_at(ruby, body, pc)};
}

void ruby_name_frame(struct interpreter *interpreter, struct chain_frame *frame)
{
    enum { METHOD_ENTRY = 6, INSTRUCTION_SEQUENCE = 7, SUBTYPE_SHIFT = 12, SUBTYPE_MASK = 0xf };
    enum { METHOD_ORIGINAL_ID = 32 };
    struct ruby *ruby = CONTAINER_OF(interpreter, struct ruby, interpreter);
    struct heap *heap = ruby->heap;
    if (!heap_require(heap, ruby_is_a(ruby, frame->code, RUBY_INTERNAL)))
        return;
    const uint64_t subtype = heap_word(heap, frame->code) >> SUBTYPE_SHIFT & SUBTYPE_MASK;
    const uint64_t definition = heap_word(heap, frame->code + CODE_DEFINITION);
    if (subtype == METHOD_ENTRY)
        frame->place.function =
            ruby_id_name(ruby, heap_word(heap, definition + METHOD_ORIGINAL_ID));
    else if (heap_require(heap, subtype == INSTRUCTION_SEQUENCE))
        frame->place = name_ruby_code(ruby, definition, frame->instruction);
}
