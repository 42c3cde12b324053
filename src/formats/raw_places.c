#include "formats/raw_places.h"

#include <inttypes.h>

#include "formats/raw_lines.h"

/* Both names must fit in one word, beside the numbers. */
enum { LONGEST_NAME = LIMIT_TEXT / 4 };
enum { STANDS_INSTEAD = '*' };

/* The length tells where a name ends, and shows if a line was lost from the middle of it. */
static void add_name(struct buffer *record, const char *name)
{
    buffer_add_text(record, ",");
    if (!name)
        return;
    const size_t length = strnlen(name, LONGEST_NAME);
    buffer_format(record, "%zu:", length);
    raw_escape(record, name, length);
}

void raw_add_place(struct buffer *record, const struct stack *stack, size_t index)
{
    const uint32_t frame = stack->places[index].frame;
    const struct place *place = &stack->places[index].place;
    const char *runtime = runtime_keyword(place->runtime);
    buffer_format(record, " place=%" PRIu32, frame);
    if (stack->frames[frame].named_by_runtime)
        buffer_add_integer(record, STANDS_INSTEAD, 1);
    if (place->guessed)
        buffer_add_integer(record, RAW_GUESSED, 1);
    buffer_format(record, ",%s,%" PRIu32, runtime ? runtime : "", place->line);
    add_name(record, place->function);
    add_name(record, place->source);
}

enum runtime_id raw_runtime_named(const char *keyword)
{
    for (enum runtime_id runtime = 0; runtime < RUNTIME_COUNT; runtime++)
        if (text_equal(keyword, runtime_keyword(runtime)))
            return runtime;
    return RUNTIME_NONE;
}

static bool skip(struct reader *in, char wanted)
{
    const bool found = in->rest.size && in->rest.data[0] == (uint8_t)wanted;
    reader_bytes(in, found);
    return found;
}

static char *take_text(struct reader *in, uint64_t length)
{
    const struct span bytes = reader_bytes(in, length);
    return text_copy_part(bytes.size ? (const char *)bytes.data : "", bytes.size);
}

/* Takes the leading characters that are among `allowed`. */
static char *take_run(struct reader *in, const char *allowed)
{
    return take_text(in, in->rest.size ? strspn((const char *)in->rest.data, allowed) : 0);
}

static uint32_t take_number(struct raw_record *record, struct reader *in)
{
    AUTO_FREE char *digits = take_run(in, "0123456789");
    return (uint32_t)raw_parse_number(record, digits, 10, UINT32_MAX);
}

static void expect(struct reader *in, char separator)
{
    if (!skip(in, separator))
        in->failed = true;
}

static char *take_name(struct raw_record *record, struct reader *in)
{
    expect(in, ',');
    if (!in->rest.size || in->rest.data[0] == ',')
        return NULL;
    const uint32_t length = take_number(record, in);
    expect(in, ':');
    return take_text(in, length);
}

static void read_place(struct raw_record *record, const char *word, struct stack *stack)
{
    struct reader in = {{(const uint8_t *)word, strlen(word)}, false};
    const uint32_t earliest = stack->place_count ? stack->places[stack->place_count - 1].frame : 0;
    struct runtime_place *added = PUSH(stack->places, stack->place_count);
    added->frame = take_number(record, &in);
    const bool stands_instead = skip(&in, STANDS_INSTEAD);
    added->place.guessed = skip(&in, RAW_GUESSED);
    expect(&in, ',');
    AUTO_FREE char *runtime = take_run(&in, "abcdefghijklmnopqrstuvwxyz");
    added->place.runtime = (uint8_t)raw_runtime_named(runtime);
    expect(&in, ',');
    added->place.line = take_number(record, &in);
    added->place.function = take_name(record, &in);
    added->place.source = take_name(record, &in);
    if (in.failed || in.rest.size || added->frame < earliest || added->frame >= stack->count)
        raw_reject(record, "a bad place", word);
    else
        stack->frames[added->frame].named_by_runtime = stands_instead;
}

void raw_read_places(struct raw_record *record, struct stack *stack)
{
    for (size_t i = 0; i < record->count && !record->failed; i++)
        if (text_equal(record->fields[i].key, "place"))
            read_place(record, record->fields[i].value, stack);
    const uint64_t promised = raw_count(record, "places", LIMIT_FRAMES);
    if (stack->place_count > LIMIT_FRAMES ||
        (promised != RAW_NO_COUNT && promised != stack->place_count))
        raw_reject(record, "another number of places than was promised in a", record->keyword);
}
