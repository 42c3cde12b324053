#include "runtime/go/names.h"

#include "runtime/go/binary.h"
#include "runtime/kit/heap.h"

bool go_find_function(struct object *object, uint64_t address, struct symbol_match *match)
{
    struct go_function function;
    if (!go_table_find(&go_binary_of(object)->table, address, &function))
        return false;
    *match =
        (struct symbol_match){.name = function.name, .start = function.start, .end = function.end};
    return true;
}

/* A generic function's type arguments can fill many lines, so Go itself shows them as "[...]". */
static char *shorten_name(const char *name)
{
    const char *open = strchr(name, '['), *close = strrchr(name, ']');
    if (!open || !close || close < open)
        return text_copy_part(name, strnlen(name, HEAP_LONGEST_NAME));
    return text_format("%.*s[...]%.*s", (int)min_size((size_t)(open - name), HEAP_LONGEST_NAME),
                       name, HEAP_LONGEST_NAME, close + 1);
}

struct place go_place_copy(const struct go_place *place)
{
    return (struct place){
        .function = shorten_name(place->function),
        .source = place->source
                      ? text_copy_part(place->source, strnlen(place->source, HEAP_LONGEST_NAME))
                      : NULL,
        .line = place->line,
        .runtime = GO_KEYWORD,
    };
}

bool go_find_places(struct object *object, uint64_t address, struct symbol *symbol)
{
    const struct go_table *table = &go_binary_of(object)->table;
    struct go_function function;
    struct go_place places[LIMIT_INLINE_DEPTH];
    if (!go_table_find(table, address, &function))
        return false;
    const size_t count = go_table_places(table, &function, address, places, COUNT_OF(places));
    for (size_t i = 0; i < count; i++)
        *PUSH(symbol->places, symbol->place_count) = go_place_copy(&places[i]);
    return true;
}
