#include "analysis/own_chain.h"

#include "analysis/own_code.h"

/* A chain stands for many threads, whose arguments differ. */
static struct own_link link_at(const struct named_frame *named)
{
    struct own_link link = {.frame = *named};
    link.frame.arguments = NULL;
    return link;
}

static uint64_t function_key(const struct named_frame *named)
{
    return hash_text(hash_text(0, named->place->function), named->place->source);
}

static uint64_t line_key(const struct named_frame *named)
{
    return hash_integer(function_key(named), named->place->line);
}

struct own_chain own_chain_of(const struct backtrace *backtrace)
{
    const struct own_code own = own_code_find(backtrace);
    struct own_chain chain = {.count = min_size(own.count, OWN_CHAIN_LENGTH),
                              .through = own.through,
                              .callee = own.callee};
    for (size_t i = 0; i < chain.count; i++)
        chain.links[i] = link_at(own.frames[i]);
    return chain;
}

struct own_chain own_chain_or_innermost(const struct backtrace *backtrace)
{
    struct own_chain chain = own_chain_of(backtrace);
    for (size_t i = 0; !chain.count && i < backtrace->count; i++)
        if (backtrace->frames[i].place->function)
            chain.links[chain.count++] = link_at(&backtrace->frames[i]);
    return chain;
}

/* Lists each own function once, innermost first. The caller frees the list. */
static struct own_link *list_own(const struct backtrace *backtrace, size_t *count)
{
    struct own_link *links = NULL;
    struct table listed = {0};
    for (size_t i = 0; i < backtrace->count; i++) {
        const struct named_frame *named = &backtrace->frames[i];
        if (named->origin == ORIGIN_OWN && named->place->function &&
            table_add_new(&listed, function_key(named)))
            *PUSH(links, *count) = link_at(named);
    }
    table_deinit(&listed);
    return links;
}

/* Keeps the links whose functions are in the backtrace too, unless none is. Returns their count. */
static size_t keep_shared(struct own_link *links, size_t count, const struct backtrace *backtrace)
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
    AUTO_FREE struct own_link *links = NULL;
    size_t link_count = 0;
    struct own_chain chain = {0};
    for (size_t i = 0; i < count; i++) {
        backtrace_fill_actor(&backtrace, snapshot, &samples[i]);
        if (!chain.count)
            chain = own_chain_or_innermost(&backtrace);
        if (!text_equal(chain.through, own_code_find(&backtrace).through))
            chain.through = NULL;
        if (!link_count)
            links = list_own(&backtrace, &link_count);
        else if (samples[i].thread->stack.end == END_OUTERMOST ||
                 samples[i].thread->stack.end == samples->thread->stack.end)
            link_count = keep_shared(links, link_count, &backtrace);
    }
    backtrace_deinit(&backtrace);
    if (link_count) {
        chain.count = min_size(link_count, OWN_CHAIN_LENGTH);
        memcpy(chain.links, links, chain.count * sizeof *links);
    }
    return chain;
}
