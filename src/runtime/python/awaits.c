#include "runtime/python/awaits.h"

enum { INSTRUCTION_SIZE = 2 };

struct generator {
    enum coroutine_state state;
    uint64_t frame;
    uint64_t mark;    /* as python_running_mark() returns it */
    uint64_t awaited; /* 0 unless it is suspended in `await` or `yield from` */
};

/* Returns the object that has a frame, looking through a wrapper, or 0. */
static uint64_t generator_behind(struct python *python, uint64_t object)
{
    if (python_is_a(python, object, "coroutine") || python_is_a(python, object, "generator"))
        return object;
    const bool is_wrapper = python_is_a(python, object, "async_generator_asend") ||
                            python_is_a(python, object, "async_generator_athrow") ||
                            python_is_a(python, object, "coroutine_wrapper");
    return is_wrapper ? python_word(python, object, PY_OBJECT_SIZE) : 0;
}

/* A frame that passes values on stands just before YIELD_FROM, which it runs again each time. The
 * bytecode is the member after the first line's number. */
static bool delegates_before_3_11(struct python *python, uint64_t frame, uint64_t last)
{
    enum { YIELD_FROM = 72 };
    struct heap *heap = python->heap;
    const uint64_t code = python_word(python, frame, PY_FRAME_CODE);
    const uint64_t bytecode = python_word(python, code + heap->word_size, PY_CODE_FIRST_LINE);
    const uint64_t next = last * (python->minor == 10 ? INSTRUCTION_SIZE : 1) + INSTRUCTION_SIZE;
    return python_integer(python, bytecode + next, PY_BYTES_DATA, 1) == YIELD_FROM;
}

/* To 3.9, the end of the stack of values is the member after its start. */
static struct generator read_before_3_11(struct python *python, uint64_t object)
{
    const uint64_t word = python->heap->word_size;
    const uint64_t frame = python_word(python, object, PY_GENERATOR_FRAME);
    if (!frame)
        return (struct generator){.state = COROUTINE_FINISHED};
    const bool has_depth = python->minor == 10;
    const int64_t depth = sign_extend(python_integer(python, frame, PY_FRAME_STACK_DEPTH, 4), 32);
    if (has_depth ? depth < 0 : python_integer(python, frame, PY_FRAME_EXECUTING, 1) != 0)
        return (struct generator){
            .state = COROUTINE_RUNNING,
            .mark = frame + python->offsets[has_depth ? PY_FRAME_STACK_DEPTH : PY_FRAME_EXECUTING]};
    const int64_t last = sign_extend(python_integer(python, frame, PY_FRAME_INSTRUCTION, 4), 32);
    struct generator generator = {.state = last < 0 ? COROUTINE_NEW : COROUTINE_SUSPENDED,
                                  .frame = frame};
    if (last < 0 || !delegates_before_3_11(python, frame, (uint64_t)last))
        return generator;
    const uint64_t end = has_depth
                             ? python_word(python, frame, PY_FRAME_VALUES) + (uint64_t)depth * word
                             : python_word(python, frame + word, PY_FRAME_VALUES);
    generator.awaited = heap_word(python->heap, end - word);
    return generator;
}

/* The instruction after a yield is RESUME, whose argument tells what kind of yield it was. */
static bool delegates_before_3_13(struct python *python, uint64_t frame)
{
    enum { AFTER_YIELD_FROM = 2, KIND_MASK = 3 };
    const uint64_t next = python_word(python, frame, PY_FRAME_INSTRUCTION) + INSTRUCTION_SIZE;
    return (heap_integer(python->heap, next + 1, 1) & KIND_MASK) >= AFTER_YIELD_FROM;
}

/* The word before the frame has three flags and the state, which counts up to 0 for running. In the
 * frame, the number of values follows the instruction. */
static struct generator read_before_3_14(struct python *python, uint64_t object)
{
    enum { FLAG_BYTES = 3 };
    const uint64_t word = python->heap->word_size;
    const uint64_t frame = object + python->offsets[PY_GENERATOR_FRAME];
    const uint64_t mark = frame - word + FLAG_BYTES;
    const int64_t state = sign_extend(heap_integer(python->heap, mark, 1), 8);
    const int64_t created = python->minor < 13 ? -2 : -3;
    struct generator generator = {.state = state > 0          ? COROUTINE_FINISHED
                                           : state == 0       ? COROUTINE_RUNNING
                                           : state == created ? COROUTINE_NEW
                                                              : COROUTINE_SUSPENDED,
                                  .frame = frame,
                                  .mark = mark};
    if (state == -1 && (python->minor == 13 || delegates_before_3_13(python, frame))) {
        const uint64_t count = python_integer(python, frame + word, PY_FRAME_INSTRUCTION, 4);
        generator.awaited = python_word(python, frame + (count - 1) * word, PY_FRAME_LOCALS);
    }
    return generator;
}

/* 3.15 keeps one more word above what is awaited. */
static struct generator read_since_3_14(struct python *python, uint64_t object)
{
    const uint32_t *offsets = python->offsets;
    const uint64_t mark = object + offsets[PY_GENERATOR_STATE];
    const uint64_t state = heap_integer(python->heap, mark, 1);
    const int64_t running = sign_extend(offsets[PY_GENERATOR_EXECUTING], 8);
    struct generator generator = {
        .state = sign_extend(state, 8) > running            ? COROUTINE_FINISHED
                 : state == offsets[PY_GENERATOR_EXECUTING] ? COROUTINE_RUNNING
                 : state == offsets[PY_GENERATOR_CREATED]   ? COROUTINE_NEW
                                                            : COROUTINE_SUSPENDED,
        .frame = object + offsets[PY_GENERATOR_FRAME],
        .mark = mark};
    if (state == offsets[PY_GENERATOR_AWAITING]) {
        const uint64_t end = python_word(python, generator.frame, PY_FRAME_STACK_POINTER);
        const uint64_t depth = python->minor < 15 ? 1 : 2;
        generator.awaited = python_reference(python, end - depth * python->heap->word_size);
    }
    return generator;
}

static struct generator read_generator(struct python *python, uint64_t wrapped)
{
    const uint64_t object = wrapped ? generator_behind(python, wrapped) : 0;
    return !object              ? (struct generator){.state = COROUTINE_FOREIGN}
           : python->minor < 11 ? read_before_3_11(python, object)
           : python->minor < 14 ? read_before_3_14(python, object)
                                : read_since_3_14(python, object);
}

/* The chain is followed from the outermost coroutine inwards. */
enum coroutine_state python_read_awaits(struct python *python, uint64_t coroutine,
                                        struct chain *frames)
{
    const struct generator outermost = read_generator(python, coroutine);
    for (struct generator at = outermost;
         (at.state == COROUTINE_NEW || at.state == COROUTINE_SUSPENDED) && !python->heap->failed;
         at = read_generator(python, at.awaited))
        python_add_frame(python, at.frame, frames);
    for (size_t i = 0; i < frames->count / 2; i++)
        SWAP(frames->items[i], frames->items[frames->count - 1 - i]);
    return outermost.state;
}

uint64_t python_running_mark(struct python *python, uint64_t coroutine)
{
    const struct generator generator = read_generator(python, coroutine);
    return generator.state == COROUTINE_RUNNING ? generator.mark : 0;
}
