#include "runtime/python/lines.h"
#include "runtime/python/objects.h"

/* Frames with this owner or a later one run no code. They mark an entry to the evaluator. */
enum { OWNED_BY_GENERATOR = 1, OWNED_BY_EVALUATOR = 3 };
enum { INSTRUCTION_SIZE = 2 };

/* A generator that passes an exception on to another is in the chain, but is not being evaluated.
 */
static bool has_own_evaluator(struct python *python, uint64_t frame)
{
    if (python->minor < 10)
        return python_integer(python, frame, PY_FRAME_EXECUTING, 1);
    return !python_word(python, frame, PY_FRAME_GENERATOR) ||
           (int32_t)python_integer(python, frame, PY_FRAME_STACK_DEPTH, 4) < 0;
}

void python_add_frame(struct python *python, uint64_t address, struct chain *frames)
{
    const size_t size = python->minor < 11 ? sizeof(int32_t) : python->heap->word_size;
    const struct chain_frame frame = {
        .address = address,
        .code = python_reference(python, address + python->offsets[PY_FRAME_CODE]),
        .instruction = python_integer(python, address, PY_FRAME_INSTRUCTION, size),
        .ends_evaluator = python->minor < 11 && has_own_evaluator(python, address)};
    chain_add(frames, python->heap, frame);
}

/* From 3.11, each native call of the evaluator keeps a record on the C stack. This makes its link
 * the anchor of the frames from `first` on, and returns that link. */
static uint64_t tie_frames(struct python *python, struct chain *frames, size_t first,
                           uint64_t address)
{
    const struct chain_anchor anchor = {address, heap_word(python->heap, address)};
    for (size_t i = first; i < frames->count; i++)
        frames->items[i].anchor = anchor;
    return anchor.link;
}

static void read_before_3_11(struct python *python, uint64_t frame, struct chain *frames)
{
    for (; frame && !python->heap->failed; frame = python_word(python, frame, PY_FRAME_PREVIOUS))
        python_add_frame(python, frame, frames);
}

/* A generator's throw() links in frames that are still flagged from an earlier entry. */
static bool entered_evaluator(struct python *python, uint64_t frame, uint64_t cframe)
{
    const uint64_t outer = python_word(python, cframe, PY_CFRAME_PREVIOUS);
    return python_integer(python, frame, PY_FRAME_IS_ENTRY, 1) && outer &&
           python_word(python, outer, PY_CFRAME_FRAME) ==
               python_word(python, frame, PY_FRAME_PREVIOUS);
}

static void read_in_3_11(struct python *python, uint64_t cframe, struct chain *frames)
{
    size_t first = frames->count;
    for (uint64_t frame = python_word(python, cframe, PY_CFRAME_FRAME);
         frame && !python->heap->failed; frame = python_word(python, frame, PY_FRAME_PREVIOUS)) {
        python_add_frame(python, frame, frames);
        if (!entered_evaluator(python, frame, cframe))
            continue;
        cframe = tie_frames(python, frames, first, cframe + python->offsets[PY_CFRAME_PREVIOUS]);
        first = frames->count;
    }
}

static void read_since_3_12(struct python *python, uint64_t frame, struct chain *frames)
{
    size_t first = frames->count;
    for (size_t steps = 0;
         frame && heap_require(python->heap, steps < 2 * (size_t)LIMIT_FRAMES + 2);
         steps++, frame = python_word(python, frame, PY_FRAME_PREVIOUS)) {
        if (python_integer(python, frame, PY_FRAME_OWNER, 1) < OWNED_BY_EVALUATOR) {
            python_add_frame(python, frame, frames);
        } else if (heap_spend(python->heap, sizeof(struct chain_frame))) {
            tie_frames(python, frames, first, frame + python->offsets[PY_FRAME_PREVIOUS]);
            first = frames->count;
        }
    }
}

void python_read_state(struct python *python, uint64_t state, struct chain *frames)
{
    const uint64_t top = python_word(python, state, PY_STATE_FRAME);
    if (python->minor < 11)
        read_before_3_11(python, top, frames);
    else if (python->minor == 11)
        read_in_3_11(python, top, frames);
    else
        read_since_3_12(
            python, python->minor == 12 ? python_word(python, top, PY_CFRAME_FRAME) : top, frames);
}

void python_read_chain(struct interpreter *interpreter, const struct known_thread *known,
                       struct chain *frames)
{
    struct python *python = CONTAINER_OF(interpreter, struct python, interpreter);
    const struct python_states *states = python_states_of(python, known);
    for (size_t i = 0; i < states->count; i++)
        python_read_state(python, states->items[i].address, frames);
}

/* In 3.11 and 3.12, a record on the C stack stands between the state and its first frame. */
struct heap_trail python_trail_of(struct interpreter *interpreter, const struct known_thread *known)
{
    enum { FRAME_HEAD_SIZE = 128 };
    const struct python *python = CONTAINER_OF(interpreter, struct python, interpreter);
    const bool has_cframe = python->minor == 11 || python->minor == 12;
    return (struct heap_trail){
        .start = python_states_of(python, known)->items->address + python->offsets[PY_STATE_FRAME],
        .first_link = (uint16_t)python->offsets[has_cframe ? PY_CFRAME_FRAME : PY_FRAME_PREVIOUS],
        .link = (uint16_t)python->offsets[PY_FRAME_PREVIOUS],
        .size = FRAME_HEAD_SIZE};
}

/* In a free-threaded build from 3.14, a thread may run its own copy of the instructions. The array
 * of the copies starts with their number. */
static uint64_t first_instruction(struct python *python, const struct chain_frame *frame)
{
    const uint64_t copy = python->free_threaded && python->minor >= 14
                              ? python_integer(python, frame->address, PY_FRAME_CODE_COPY, 4)
                              : 0;
    if (!copy)
        return frame->code + python->offsets[PY_CODE_INSTRUCTIONS];
    const uint64_t copies = python_word(python, frame->code, PY_CODE_COPIES);
    heap_require(python->heap, copy < heap_word(python->heap, copies));
    return heap_word(python->heap, copies + (1 + copy) * python->heap->word_size);
}

int64_t python_offset_in_code(struct python *python, const struct chain_frame *frame)
{
    if (python->minor < 11)
        return sign_extend(frame->instruction, 32) * (python->minor == 10 ? INSTRUCTION_SIZE : 1);
    const uint64_t offset = frame->instruction - first_instruction(python, frame);
    const uint64_t size = python_word(python, frame->code, PY_OBJECT_SIZE) * INSTRUCTION_SIZE;
    heap_require(python->heap, offset + INSTRUCTION_SIZE <= size && offset % INSTRUCTION_SIZE == 0);
    return (int64_t)offset;
}

/* The interpreter's own shims never get past their prologue. */
static bool is_hidden(struct python *python, const struct chain_frame *frame, int64_t offset)
{
    return python->minor >= 11 &&
           python_integer(python, frame->address, PY_FRAME_OWNER, 1) != OWNED_BY_GENERATOR &&
           offset <
               INSTRUCTION_SIZE * (int64_t)python_integer(python, frame->code, PY_CODE_PROLOGUE, 4);
}

static uint32_t line_at(struct python *python, uint64_t code, int64_t offset)
{
    const uint32_t first = (uint32_t)python_integer(python, code, PY_CODE_FIRST_LINE, 4);
    if (offset < 0)
        return first;
    const uint64_t lines = python_word(python, code, PY_CODE_LINES);
    AUTO_BUFFER struct buffer table = python_bytes(python, lines, PYTHON_LONGEST_LINE_TABLE);
    if (table.size != python_word(python, lines, PY_OBJECT_SIZE))
        return 0;
    return python_line_at(python->minor, buffer_span(&table), first, (uint64_t)offset);
}

bool python_names_function(const char *name, const char *function)
{
    const char *dot = name ? strrchr(name, '.') : NULL;
    return text_equal(dot ? dot + 1 : name, function);
}

bool python_frame_is(struct python *python, const struct chain_frame *frame, const char *file,
                     const char *function)
{
    if (frame->is_gap || !python_is_a(python, frame->code, "code"))
        return false;
    AUTO_FREE char *name = python_string(python, python_word(python, frame->code, PY_CODE_NAME));
    AUTO_FREE char *path =
        python_names_function(name, function)
            ? python_string(python, python_word(python, frame->code, PY_CODE_FILE))
            : NULL;
    return path && text_ends_with(path, file);
}

void python_name_frame(struct interpreter *interpreter, struct chain_frame *frame)
{
    struct python *python = CONTAINER_OF(interpreter, struct python, interpreter);
    if (!heap_require(python->heap, python_is_a(python, frame->code, "code")))
        return;
    const int64_t offset = python_offset_in_code(python, frame);
    if (is_hidden(python, frame, offset))
        return;
    frame->place = (struct place){
        .function = python_string(python, python_word(python, frame->code, PY_CODE_NAME)),
        .source = python_string(python, python_word(python, frame->code, PY_CODE_FILE)),
        .line = line_at(python, frame->code, offset)};
}
