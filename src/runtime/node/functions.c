#include "runtime/node/functions.h"

enum { SHARED_DATA = 8, INTERPRETER_DATA_BYTECODE = 8, DEBUG_INFO_SCRIPT = 24 };
/* These two fields keep their distance from the function's length, whose offset V8 publishes. */
enum { NAME_BEFORE_LENGTH = 24, SCRIPT_BEFORE_LENGTH = 8 };
enum { SCRIPT_SOURCE = 8, SCRIPT_NAME = 16, SCRIPT_FIRST_LINE = 24, SCRIPT_LINE_ENDS = 56 };
enum { SCOPE_LOCAL_COUNT = 24, MOST_LISTED_LOCALS = 74 };

struct script_lines {
    uint32_t counted; /* this many characters have been looked at */
    uint32_t *ends;   /* the position of each line's last character */
    size_t count;
};

void scripts_deinit(struct scripts *scripts)
{
    for (size_t i = 0; i < scripts->count; i++)
        free(scripts->items[i].ends);
    free(scripts->items);
    table_deinit(&scripts->by_address);
    *scripts = (struct scripts){0};
}

uint64_t function_script(const struct v8 *v8, uint64_t shared)
{
    uint64_t script = v8_field(v8, shared, v8->of[SHARED_LENGTH] - SCRIPT_BEFORE_LENGTH);
    if (v8_is(v8, script, TYPE_DEBUG_INFO))
        script = v8_field(v8, script, DEBUG_INFO_SCRIPT);
    return v8_is(v8, script, TYPE_SCRIPT) ? script : 0;
}

/* It has a number where others have their bytecode. */
bool function_is_builtin(const struct v8 *v8, uint64_t shared)
{
    return v8_is_small(v8_field(v8, shared, SHARED_DATA)) && !function_script(v8, shared);
}

uint64_t function_bytecode(const struct v8 *v8, uint64_t shared)
{
    uint64_t data = v8_is(v8, shared, TYPE_SHARED) ? v8_field(v8, shared, SHARED_DATA) : 0;
    if (v8_is(v8, data, TYPE_CODE))
        data = v8_field(v8, data, code_data_offset(v8));
    if (v8_is(v8, data, TYPE_INTERPRETER_DATA))
        data = v8_field(v8, data, INTERPRETER_DATA_BYTECODE);
    return v8_is(v8, data, TYPE_BYTECODE) ? data : 0;
}

static uint64_t name_or_scope(const struct v8 *v8, uint64_t shared)
{
    return v8_field(v8, shared, v8->of[SHARED_LENGTH] - NAME_BEFORE_LENGTH);
}

/* A scope lists its locals' names, or has one table of them, and then a word for each. */
static uint64_t name_string(const struct v8 *v8, uint64_t scope)
{
    if (!v8_is(v8, scope, TYPE_SCOPE_INFO))
        return scope;
    const uint64_t locals = (uint32_t)v8_small(v8_field(v8, scope, SCOPE_LOCAL_COUNT));
    const uint64_t index =
        1 + v8->of[SCOPE_FIRST_NAME] + locals + (locals <= MOST_LISTED_LOCALS ? locals : 1);
    const uint64_t own = v8_field(v8, scope, index * V8_WORD);
    if (v8_string_length(v8, own) || v8_is_stale(v8, own))
        return own;
    const uint64_t inferred = v8_field(v8, scope, (index + 2) * V8_WORD);
    return v8_is_string(v8, inferred) || v8_is_stale(v8, inferred) ? inferred : 0;
}

char *function_name(const struct v8 *v8, uint64_t shared)
{
    return v8_text(v8, name_string(v8, name_or_scope(v8, shared)));
}

/* The text is not kept, so the budget pays only for the lines. */
static bool count_lines_up_to(const struct v8 *v8, struct script_lines *lines, uint64_t source,
                              uint32_t position)
{
    enum { CHUNK = 1 << 16, LINE_SEPARATOR = 0x2028, PARAGRAPH_SEPARATOR = 0x2029 };
    const uint32_t length = v8_string_length(v8, source);
    if (!length || position > length)
        return false;
    while (lines->counted < position) {
        /* One more unit is read, to see what follows a carriage return. */
        const uint32_t count = (uint32_t)min_u64(position - lines->counted, CHUNK);
        AUTO_FREE uint16_t *units = ALLOCATE(uint16_t, count + 1);
        const int64_t budget = v8->heap->budget;
        const size_t before = lines->count;
        if (!v8_string_units(v8, source, lines->counted, count + (lines->counted + count < length),
                             units))
            return false;
        for (uint32_t i = 0; i < count; i++)
            if (units[i] == '\n' || (units[i] == '\r' && units[i + 1] != '\n') ||
                units[i] == LINE_SEPARATOR || units[i] == PARAGRAPH_SEPARATOR)
                *PUSH(lines->ends, lines->count) = lines->counted + i;
        lines->counted += count;
        v8->heap->budget = budget;
        heap_spend(v8->heap, (lines->count - before + 1) * sizeof *lines->ends);
        inspection_beat(v8->inspection);
    }
    return true;
}

/* If the collector moves either the script or its text, the lines are counted again. */
static struct script_lines *lines_of(struct scripts *scripts, uint64_t script, uint64_t source)
{
    const uint64_t key = hash_integer(hash_integer(0, script), source);
    const size_t index = table_find(&scripts->by_address, key);
    if (index != NOT_FOUND)
        return &scripts->items[index];
    table_add(&scripts->by_address, key, scripts->count);
    return PUSH(scripts->items, scripts->count);
}

/* V8 has its own list of line ends only once it has needed one. */
static uint32_t line_at(const struct v8 *v8, struct scripts *scripts, uint64_t script,
                        uint32_t position)
{
    const uint64_t listed = v8_field(v8, script, SCRIPT_LINE_ENDS);
    const uint32_t listed_count = v8_is(v8, listed, TYPE_FIXED_ARRAY) ? v8_length(v8, listed) : 0;
    const uint64_t source = v8_field(v8, script, SCRIPT_SOURCE);
    struct script_lines *lines = lines_of(scripts, script, source);
    if (!listed_count && !count_lines_up_to(v8, lines, source, position))
        return 0;
    size_t before = 0;
    for (size_t after = listed_count ? listed_count : lines->count; before < after;) {
        const size_t middle = before + (after - before) / 2;
        const uint32_t end =
            listed_count ? (uint32_t)v8_small(v8_element(v8, listed, middle)) : lines->ends[middle];
        if (end < position)
            before = middle + 1;
        else
            after = middle;
    }
    const int64_t line = (int64_t)before + 1 + v8_small(v8_field(v8, script, SCRIPT_FIRST_LINE));
    return line > 0 ? (uint32_t)line : 0;
}

static char *path_of_url(const char *url)
{
    struct buffer path = {0};
    for (const char *at = url; *at && *at != '?' && *at != '#'; at++) {
        const int high = *at == '%' ? hex_digit_value(at[1]) : -1;
        const int low = high < 0 ? -1 : hex_digit_value(at[2]);
        const bool is_escape = low >= 0 && (high || low);
        buffer_add_integer(&path, is_escape ? (uint64_t)(high << 4 | low) : (uint8_t)*at, 1);
        at += is_escape ? 2 : 0;
    }
    return buffer_take_text(&path);
}

/* A module's name is a URL. That of a data: URL is the program itself, and a query may be secret.
 */
static char *script_name(const struct v8 *v8, uint64_t script)
{
    static const char file[] = "file://";
    char *name = v8_text(v8, v8_field(v8, script, SCRIPT_NAME));
    if (!name)
        return text_copy("<eval>");
    if (text_starts_with(name, file))
        text_replace(&name, path_of_url(name + strlen(file)));
    else if (text_starts_with(name, "data:"))
        text_replace(&name, text_copy("<data>"));
    else if (strstr(name, "://"))
        name[strcspn(name, "?#")] = 0;
    return name;
}

struct place function_place(const struct v8 *v8, struct scripts *scripts, uint64_t shared,
                            int32_t position)
{
    const uint64_t scope = name_or_scope(v8, shared), name = name_string(v8, scope);
    const uint64_t script = function_script(v8, shared);
    struct place place = {.function = v8_text(v8, name), .runtime = NODE_KEYWORD};
    place.guessed = !script || !v8_is(v8, scope, TYPE_SCOPE_INFO);
    /* The fields of an old copy are never updated, so they may lead to other objects by now. */
    const uint64_t used[] = {shared,
                             scope,
                             name,
                             script,
                             v8_field(v8, script, SCRIPT_NAME),
                             v8_field(v8, script, SCRIPT_SOURCE),
                             v8_field(v8, script, SCRIPT_LINE_ENDS)};
    for (size_t i = 0; i < COUNT_OF(used); i++)
        place.guessed |= v8_is_stale(v8, used[i]);
    const bool has_name = v8_is_stale(v8, name) || v8_string_length(v8, name);
    place.guessed |= has_name && !place.function;
    if (!place.function)
        place.function = text_copy(has_name ? "<unknown>" : "<anonymous>");
    if (script)
        place.source = script_name(v8, script);
    if (script && position >= 0)
        place.line = line_at(v8, scripts, script, (uint32_t)position);
    return place;
}
