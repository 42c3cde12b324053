#include "analysis/own_chain.h"

#include "analysis/own_code.h"

static uint64_t function_key(const struct named_frame *named)
{
    if (!named->place->function)
        return hash_integer(0, named->frame->pc);
    return hash_text(hash_text(0, named->place->function), named->place->source);
}

static uint64_t line_key(const struct named_frame *named)
{
    return hash_integer(function_key(named), named->place->line);
}

static bool is_own_caller(const struct named_frame *named, const struct named_frame *first)
{
    if (!named->place->function || text_equal(named->place->function, "_start"))
        return false;
    if (*named->place->runtime)
        return named->place->origin != ORIGIN_LIBRARY && named->place->origin != ORIGIN_RUNTIME;
    return !*first->place->runtime && !is_library_frame(named) && named->module == first->module;
}

struct link {
    struct named_frame frame;
    bool line_varies;
};

/* Returns at most `most` frames, which the caller frees. A function that recurses is listed once.
 */
static struct link *list_own(const struct backtrace *backtrace, size_t most, size_t *count)
{
    const struct named_frame *first = own_code_frame(backtrace);
    struct link *links = NULL;
    struct table listed = {0};
    *count = 0;
    for (size_t i = first ? (size_t)(first - backtrace->frames) : backtrace->count;
         i < backtrace->count && *count < most; i++) {
        const struct named_frame *named = &backtrace->frames[i];
        if ((named == first || is_own_caller(named, first)) &&
            table_add_new(&listed, function_key(named)))
            PUSH(links, *count)->frame = *named;
    }
    table_deinit(&listed);
    return links;
}

static struct own_chain chain_from(const struct link *links, size_t count)
{
    struct own_chain chain = {.count = min_size(count, OWN_CHAIN_LENGTH)};
    for (size_t i = 0; i < chain.count; i++) {
        chain.frames[i] = links[i].frame;
        chain.frames[i].arguments = NULL;
        chain.line_varies[i] = links[i].line_varies;
    }
    chain.is_own =
        count && !is_library_frame(chain.frames) && chain.frames->place->origin != ORIGIN_LIBRARY;
    return chain;
}

struct own_chain own_chain_of(const struct backtrace *backtrace)
{
    size_t count;
    AUTO_FREE struct link *links = list_own(backtrace, OWN_CHAIN_LENGTH, &count);
    return chain_from(links, count);
}

/* Keeps the links whose functions are in the backtrace too, unless none is. Returns their count. */
static size_t keep_shared(struct link *links, size_t count, const struct backtrace *backtrace)
{
    struct table functions = {0}, lines = {0};
    for (size_t i = 0; i < backtrace->count; i++) {
        table_add_new(&functions, function_key(&backtrace->frames[i]));
        table_add_new(&lines, line_key(&backtrace->frames[i]));
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (table_find(&functions, function_key(&links[i].frame)) == NOT_FOUND)
            continue;
        links[i].line_varies |= table_find(&lines, line_key(&links[i].frame)) == NOT_FOUND;
        links[kept++] = links[i];
    }
    table_deinit(&functions);
    table_deinit(&lines);
    return kept ? kept : count;
}

struct own_chain own_chain_shared(const struct snapshot *snapshot, const struct actor *samples,
                                  size_t count)
{
    struct backtrace backtrace = {0};
    AUTO_FREE struct link *links = NULL;
    size_t link_count = 0;
    for (size_t i = 0; i < count; i++) {
        backtrace_fill_actor(&backtrace, snapshot, &samples[i]);
        if (!link_count)
            links = list_own(&backtrace, SIZE_MAX, &link_count);
        else if (samples[i].thread->stack.end == END_OUTERMOST)
            link_count = keep_shared(links, link_count, &backtrace);
    }
    backtrace_deinit(&backtrace);
    return chain_from(links, link_count);
}
