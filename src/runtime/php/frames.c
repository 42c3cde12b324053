/* Follows PHP's chain of frames, and names them as debug_backtrace() does. */
#include "runtime/php/reader.h"

/* These offsets and values are the same in every version. */
enum {
    FRAME_OPCODE = 0,
    FRAME_FUNCTION = 24,
    FRAME_OBJECT = 32,
    FRAME_FLAGS = 40,
    FRAME_CALLER = 48
};
enum { FUNCTION_FLAGS = 4, FUNCTION_NAME = 8, FUNCTION_CLASS = 16, CLASS_NAME = 8 };
enum { STRING_LENGTH = 16, STRING_TEXT = 24 };
enum { OPCODE_LINE = 24, OPCODE_KIND = 28, OPCODE_SIZE = 32, KIND_YIELD_FROM = 166 };
enum { RUNS_FILE = 1 << 16, CALLED_FROM_C = 1 << 17, IS_GENERATOR = 1 << 24 };
enum { TYPE_C = 1, TYPE_PHP = 2, TYPE_EVAL = 4, IS_STAND_IN = 1 << 18 };
enum { LARGEST_GENERATOR = 320 };
/* GCC's build of the evaluator keeps the current opcode in r15. */
enum { OPCODE_REGISTER = 15 };

static uint64_t word_of(const struct php *php, uint64_t base, enum php_field field)
{
    return heap_word(php->heap, base + php->layout.of[field]);
}

/* The name of an anonymous class goes on after a zero, with a path that is left out. From 8.4 such
 * a name may be in the middle of a closure's. */
static char *read_string(struct heap *heap, uint64_t string)
{
    char text[HEAP_LONGEST_NAME + 1];
    const uint64_t length = heap_integer(heap, string + STRING_LENGTH, 8);
    const size_t kept = (size_t)min_u64(length, HEAP_LONGEST_NAME);
    heap_read(heap, string + STRING_TEXT, (uint8_t *)text, kept);
    text[kept] = 0;
    heap_require(heap, length && !heap_integer(heap, string + STRING_TEXT + length, 1));
    const size_t start = strlen(text);
    const char *rest = *text == '{' && start < kept ? strstr(text + start + 1, "::") : NULL;
    return heap_spend(heap, kept) ? text_format("%s%s", text, rest ? rest : "") : NULL;
}

static bool is_c(struct heap *heap, uint64_t function)
{
    const uint64_t type = heap_integer(heap, function, 1);
    heap_require(heap, type == TYPE_C || type == TYPE_PHP || type == TYPE_EVAL);
    return type == TYPE_C;
}

/* PHP makes up a function on the way to __call(), and for the place of an attribute. */
static bool has_opcodes(struct heap *heap, uint64_t function)
{
    return !is_c(heap, function) &&
           !(heap_integer(heap, function + FUNCTION_FLAGS, 4) & IS_STAND_IN);
}

/* `yield from` leaves one frame without a function in place of the generators that delegate. It
 * lies inside the outermost, and each of those leads to the next, up to the one that runs. */
static void add_delegators(const struct php *php, uint64_t generator, struct chain *chain)
{
    struct heap *heap = php->heap;
    const size_t first = chain->count;
    for (uint64_t next; (next = word_of(php, generator, PHP_GENERATOR_DELEGATE)) && !heap->failed;
         generator = next) {
        const uint64_t frame = word_of(php, generator, PHP_GENERATOR_FRAME);
        uint64_t opcode = heap_word(heap, frame + FRAME_OPCODE);
        /* Most versions have already stepped to the opcode at which it will resume. */
        if (heap_integer(heap, opcode + OPCODE_KIND, 1) != KIND_YIELD_FROM)
            opcode -= OPCODE_SIZE;
        chain_add(chain, heap,
                  (struct chain_frame){.address = frame,
                                       .code = heap_word(heap, frame + FRAME_FUNCTION),
                                       .instruction = opcode});
    }
    for (size_t low = first, high = chain->count; low + 1 < high; low++, high--)
        SWAP(chain->items[low], chain->items[high - 1]);
}

static void add_call(const struct php *php, uint64_t address, uint64_t flags, struct chain *chain)
{
    struct heap *heap = php->heap;
    const uint64_t function = heap_word(heap, address + FRAME_FUNCTION);
    struct chain_frame frame = {.address = address,
                                .code = function,
                                .instruction = heap_word(heap, address + FRAME_OPCODE),
                                .ends_evaluator =
                                    flags & CALLED_FROM_C && has_opcodes(heap, function)};
    /* A file's code is freed when it ends, and the next file gets the same addresses. */
    if (flags & RUNS_FILE) {
        AUTO_FREE char *file = read_string(heap, word_of(php, function, PHP_FILE_NAME));
        frame.code = hash_text(function, file);
    }
    chain_add(chain, heap, frame);
}

/* A fiber's outermost frame has a nameless C function, which is a constant of the interpreter. */
static bool begins_fiber(const struct php *php, uint64_t function)
{
    return process_module_at(php->inspection->process, function) &&
           !is_within(php->globals, function) && !heap_word(php->heap, function + FUNCTION_NAME);
}

/* A fiber has a native stack of its own, which lacks the evaluators of those who resumed it. So
 * their frames join those of the fiber's outermost evaluator. */
static void join_fiber(struct chain *chain, size_t fiber_end)
{
    bool has_evaluator = false;
    for (size_t i = chain->count; i-- > 0 && !has_evaluator;) {
        has_evaluator = i < fiber_end && chain->items[i].ends_evaluator;
        chain->items[i].ends_evaluator = 0;
    }
    chain->items[chain->count - 1].ends_evaluator = 1;
}

/* A generator becomes the current frame a little before it is linked to its caller, and a fiber is
 * cut from its caller a little before it is left. */
void php_read_chain(struct interpreter *interpreter, const struct known_thread *known,
                    struct chain *chain)
{
    const struct php *php = CONTAINER_OF(interpreter, struct php, interpreter);
    struct heap *heap = php->heap;
    size_t fiber_end = 0;
    bool is_switching = false;
    for (uint64_t frame = heap_word(heap, known->address), caller; frame && !heap->failed;
         frame = caller) {
        const uint64_t function = heap_word(heap, frame + FRAME_FUNCTION),
                       flags = heap_integer(heap, frame + FRAME_FLAGS, 4);
        caller = heap_word(heap, frame + FRAME_CALLER);
        is_switching |= !chain->count && flags & IS_GENERATOR &&
                        is_within(php->resume_code, known->thread->capture.registers.pc);
        const uint64_t object = heap_word(heap, frame + FRAME_OBJECT);
        if (!function && frame - object < LARGEST_GENERATOR)
            add_delegators(php, object, chain);
        add_call(php, frame, function ? flags : 0, chain);
        if (begins_fiber(php, function)) {
            fiber_end = fiber_end ? fiber_end : chain->count;
            is_switching |= !caller && !known->thread->wait.in_call;
        }
    }
    if (fiber_end)
        join_fiber(chain, fiber_end);
    for (size_t i = 0; is_switching && i < chain->count; i++)
        chain->items[i].place.guessed = true;
}

/* Returns 0 unless the opcode is one of the function's. */
static uint32_t line_at(const struct php *php, uint64_t function, uint64_t opcode)
{
    const uint64_t offset = opcode - word_of(php, function, PHP_OPCODES),
                   count = heap_integer(php->heap, function + php->layout.of[PHP_OPCODE_COUNT], 4);
    return offset % OPCODE_SIZE == 0 && offset / OPCODE_SIZE < count
               ? (uint32_t)heap_integer(php->heap, opcode + OPCODE_LINE, 4)
               : 0;
}

/* The evaluator and the JIT store their position only before they call what might need it, as for
 * `echo` and `include`. Elsewhere the frame has an old one, even in a stopped process. */
static void find_innermost_line(const struct php *php, uint64_t function, struct chain_frame *frame)
{
    const struct registers *registers = &php->thread->capture.registers;
    const enum call_kind call = wait_kind(&php->thread->wait);
    const bool is_stored = call == CALL_READ || call == CALL_WRITE || call == CALL_WRITE_MANY ||
                           call == CALL_DESCRIPTOR || call == CALL_OPEN || call == CALL_OPEN_AT;
    frame->place.guessed |= !is_stored;
    if (!is_stored && register_known(registers, OPCODE_REGISTER))
        frame->place.line = line_at(php, function, registers->value[OPCODE_REGISTER]);
    if (!frame->place.line)
        frame->place.line = line_at(php, function, frame->instruction);
}

/* While an exception unwinds a frame, its opcode is one of the engine's own, and has no line. */
static void find_line(const struct php *php, uint64_t function, struct chain_frame *frame)
{
    if (frame->address == word_of(php, php->globals.start, PHP_CURRENT_FRAME)) {
        find_innermost_line(php, function, frame);
        return;
    }
    frame->place.line = line_at(php, function, frame->instruction);
    heap_require(php->heap, frame->place.line || is_within(php->globals, frame->instruction));
}

static char *read_name(struct heap *heap, uint64_t function, uint64_t name)
{
    const uint64_t class = heap_word(heap, function + FUNCTION_CLASS);
    AUTO_FREE char *scope = class ? read_string(heap, heap_word(heap, class + CLASS_NAME)) : NULL;
    AUTO_FREE char *own = read_string(heap, name);
    return own ? text_format("%s%s%s", scope ? scope : "", scope ? "::" : "", own) : NULL;
}

/* Tells whether no other function can have taken this one's place. Without the opcode cache, code
 * is freed with its request, or with the included file that it or its closure is in. */
static bool is_lasting(const struct php *php, uint64_t function, const struct chain_frame *frame)
{
    struct heap *heap = php->heap;
    const bool is_closure =
        heap_integer(heap, function + FUNCTION_FLAGS, 4) & php->layout.of[PHP_CLOSURE_FLAG];
    if (is_c(heap, function))
        return !is_closure;
    const bool is_included = !heap_word(heap, function + FUNCTION_NAME) &&
                             heap_word(heap, frame->address + FRAME_CALLER);
    return !word_of(php, function, PHP_OPCODE_USERS) ||
           (php->has_one_request && !is_closure && !is_included);
}

void php_name_frame(struct interpreter *interpreter, struct chain_frame *frame)
{
    const struct php *php = CONTAINER_OF(interpreter, struct php, interpreter);
    struct heap *heap = php->heap;
    const uint64_t function = heap_word(heap, frame->address + FRAME_FUNCTION);
    if (!function)
        return;
    heap->left_moment = false;
    const uint64_t name = heap_word(heap, function + FUNCTION_NAME);
    if (has_opcodes(heap, function)) {
        frame->place.function = name ? read_name(heap, function, name) : text_copy("{main}");
        frame->place.source = read_string(heap, word_of(php, function, PHP_FILE_NAME));
        find_line(php, function, frame);
    } else if (name && is_c(heap, function)) {
        frame->place.function = read_name(heap, function, name);
    }
    frame->place.guessed |= heap->left_moment && !is_lasting(php, function, frame);
}
