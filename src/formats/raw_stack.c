#include "formats/raw_stack.h"

#include <ctype.h>
#include <inttypes.h>

#include "formats/raw_lines.h"

/* One letter for each frame_method. None is a hex digit, so a tool that changes the case of
 * addresses leaves them alone. */
#define RAW_METHOD_LETTERS "rtxsplohunj"
_Static_assert(sizeof RAW_METHOD_LETTERS == METHOD_COUNT + 1, "a method has no letter");

/* One mark for each code_origin, but for the unknown one. */
static const char origin_marks[ORIGIN_COUNT] = {
    [ORIGIN_OWN] = 'o', [ORIGIN_DEPENDENCY] = 'd', [ORIGIN_LIBRARY] = 'l', [ORIGIN_RUNTIME] = 'r'};

#define KEYWORD_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789"

enum { RAW_GUESSED = '?', RAW_EXACT = '!', RAW_SIGNAL = '^', STANDS_INSTEAD = '*' };

/* Both names of a place must fit in one word, beside the numbers. */
enum { LONGEST_NAME = LIMIT_TEXT / 4 };

static void add_mark_if(struct buffer *out, bool condition, char mark)
{
    if (condition)
        buffer_add_chars(out, &mark, 1);
}

void raw_write_frames(struct buffer *out, const struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        buffer_add_text(out, " ");
        buffer_add_hex(out, frame->pc, 1);
        buffer_add_chars(out, (char[]){':', RAW_METHOD_LETTERS[frame->method]}, 2);
        add_mark_if(out, frame->exact, RAW_EXACT);
        add_mark_if(out, frame->is_signal, RAW_SIGNAL);
        add_mark_if(out, frame->guessed, RAW_GUESSED);
    }
}

static struct frame read_frame(struct raw_record *record, const char *word, bool innermost)
{
    static const char letters[] = RAW_METHOD_LETTERS;
    struct frame frame = {.method = METHOD_RECORDED};
    const char *rest = word;
    if (!raw_take_number(&rest, 16, &frame.pc) || (*rest && *rest != ':')) {
        raw_reject(record, "a bad frame", word);
        return frame;
    }
    frame.exact = innermost && !*rest;
    for (rest += *rest == ':'; *rest; rest++) {
        const char *letter = strchr(letters, tolower((uint8_t)*rest));
        if (letter)
            frame.method = (uint8_t)(letter - letters);
        else if (*rest == RAW_EXACT)
            frame.exact = true;
        else if (*rest == RAW_SIGNAL)
            frame.is_signal = true;
        else if (*rest == RAW_GUESSED)
            frame.guessed = true;
        else if (!isalpha((uint8_t)*rest) || isxdigit((uint8_t)*rest))
            raw_reject(record, "a bad frame", word);
    }
    return frame;
}

/* The length tells where a name ends, and shows if a line was lost from the middle of it. */
static void write_name(struct buffer *out, const char *name)
{
    buffer_add_text(out, ",");
    if (!name)
        return;
    const size_t length = strnlen(name, LONGEST_NAME);
    buffer_format(out, "%zu:", length);
    raw_escape(out, name, length);
}

void raw_write_places(struct buffer *out, const struct stack *stack)
{
    for (size_t i = 0; i < stack->place_count; i++) {
        const uint32_t frame = stack->places[i].frame;
        const struct place *place = &stack->places[i].place;
        buffer_format(out, " place=%" PRIu32, frame);
        add_mark_if(out, stack->frames[frame].named_by_runtime, STANDS_INSTEAD);
        add_mark_if(out, place->guessed, RAW_GUESSED);
        add_mark_if(out, place->origin, origin_marks[place->origin]);
        buffer_format(out, ",%.*s,%" PRIu32, (int)strspn(place->runtime, KEYWORD_CHARACTERS),
                      place->runtime, place->line);
        write_name(out, place->function);
        write_name(out, place->source);
    }
}

static bool skip(const char **rest, char wanted)
{
    const bool found = **rest == wanted;
    *rest += found;
    return found;
}

static bool take_u32(const char **rest, uint32_t *value)
{
    uint64_t number;
    const bool taken = raw_take_number(rest, 10, &number) && number <= UINT32_MAX;
    *value = (uint32_t)number;
    return taken;
}

static char *take_text(const char **rest, size_t length)
{
    *rest += length;
    return text_copy_part(*rest - length, length);
}

static bool take_name(const char **rest, char **name)
{
    uint32_t length;
    if (!skip(rest, ','))
        return false;
    if (!**rest || **rest == ',')
        return true;
    if (!take_u32(rest, &length) || !skip(rest, ':') || strnlen(*rest, length) < length)
        return false;
    *name = take_text(rest, length);
    return true;
}

static bool read_place(const char *rest, struct stack *stack)
{
    const uint32_t earliest = stack->place_count ? stack->places[stack->place_count - 1].frame : 0;
    struct runtime_place *added = PUSH(stack->places, stack->place_count);
    struct place *place = &added->place;
    if (!take_u32(&rest, &added->frame) || added->frame < earliest || added->frame >= stack->count)
        return false;
    stack->frames[added->frame].named_by_runtime = skip(&rest, STANDS_INSTEAD);
    place->guessed = skip(&rest, RAW_GUESSED);
    for (unsigned origin = ORIGIN_OWN; origin < ORIGIN_COUNT && !place->origin; origin++)
        place->origin = skip(&rest, origin_marks[origin]) ? (uint8_t)origin : ORIGIN_UNKNOWN;
    if (!skip(&rest, ','))
        return false;
    const size_t length = strspn(rest, KEYWORD_CHARACTERS);
    memcpy(place->runtime, rest, min_size(length, LABEL_SIZE - 1));
    rest += length;
    return skip(&rest, ',') && take_u32(&rest, &place->line) &&
           take_name(&rest, &place->function) && take_name(&rest, &place->source) && !*rest;
}

static bool is_as_promised(struct raw_record *record, const char *key, size_t count)
{
    return raw_number(record, key, LIMIT_FRAMES, count) == count;
}

void raw_read_stack(struct raw_record *record, struct stack *stack)
{
    const struct raw_word *words = record->words;
    for (size_t i = 1; i < record->count && !record->failed; i++) {
        if (!words[i].key) {
            const struct frame frame = read_frame(record, words[i].value, !stack->count);
            *PUSH(stack->frames, stack->count) = frame;
        }
    }
    /* The frame count is checked because, if a line were lost, the frames on either side of it
     * would look like caller and callee. */
    if (!record->failed && !is_as_promised(record, "frames", stack->count))
        raw_reject(record, "another number of frames than was promised for thread", words[0].value);
    for (size_t i = 1; i < record->count && !record->failed; i++)
        if (text_equal(words[i].key, "place") && !read_place(words[i].value, stack))
            raw_reject(record, "a bad place", words[i].value);
    if (stack->place_count > LIMIT_FRAMES || !is_as_promised(record, "places", stack->place_count))
        raw_reject(record, "another number of places than was promised in a", record->keyword);
    if (stack->count > LIMIT_FRAMES)
        raw_reject(record, "more than the limits allow of", record->keyword);
}
