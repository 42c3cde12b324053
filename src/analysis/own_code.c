#include "analysis/own_code.h"

bool is_library_frame(const struct named_frame *named)
{
    return named->origin == ORIGIN_LIBRARY || named->origin == ORIGIN_RUNTIME;
}

const struct named_frame *own_code_innermost(const struct backtrace *backtrace)
{
    const struct named_frame *first = NULL;
    for (size_t i = 0; i < backtrace->count; i++) {
        const struct named_frame *named = &backtrace->frames[i];
        if (named->origin != ORIGIN_OWN)
            continue;
        if (first && (named->module != first->module || named->interpreted))
            break;
        /* In a static program, having a line is what tells its own code from the C library's. */
        if (named->place->source)
            return named;
        first = first ? first : named;
    }
    return first;
}

/* Returns the outermost frame before `end` that has a name: the function that `end` has called. */
static const struct named_frame *named_callee(const struct backtrace *backtrace,
                                              const struct named_frame *end)
{
    while (end > backtrace->frames)
        if ((--end)->place->function)
            return end;
    return NULL;
}

/* A thread begins in a library's general code, but a task in the function that is its job. */
static const struct named_frame *best_of_others(const struct backtrace *backtrace)
{
    const struct named_frame *best = NULL;
    for (size_t i = 0; i < backtrace->count; i++) {
        const struct named_frame *named = &backtrace->frames[i];
        if (named->origin == ORIGIN_DEPENDENCY && named->place->function)
            return named;
        if ((!best || backtrace->is_of_task) && named->place->function &&
            named->origin == ORIGIN_LIBRARY && (*named->place->runtime || named->package))
            best = named;
    }
    return best;
}

/* An interpreter's own libraries lie between its frames, so those come second. */
static const char *package_called(const struct backtrace *backtrace, const struct named_frame *own)
{
    const char *library = NULL;
    while (own > backtrace->frames) {
        if ((--own)->origin == ORIGIN_DEPENDENCY && own->package)
            return own->package;
        library = library ? library : own->package;
    }
    return library;
}

/* The frames of an interpreter, and of the C library beneath it, are no part of the language. */
static const char *function_called(const struct backtrace *backtrace, const struct named_frame *own)
{
    const struct named_frame *callee = own;
    do
        callee = named_callee(backtrace, callee);
    while (callee && !text_equal(callee->place->runtime, own->place->runtime));
    return callee && callee->origin == ORIGIN_LIBRARY ? callee->place->function : NULL;
}

struct own_code own_code_find(const struct backtrace *backtrace)
{
    struct own_code own = {0};
    const struct named_frame *first = own_code_innermost(backtrace);
    for (const struct named_frame *named = first;
         named && named < backtrace->frames + backtrace->count && own.count < OWN_FRAMES; named++) {
        const struct place *last = own.count ? own.frames[own.count - 1]->place : NULL;
        if (named->origin == ORIGIN_OWN && named->place->function &&
            !(last && text_equal(last->function, named->place->function) &&
              text_equal(last->source, named->place->source)))
            own.frames[own.count++] = named;
    }
    if (own.count) {
        own.through = package_called(backtrace, own.frames[0]);
        own.callee = function_called(backtrace, own.frames[0]);
        return own;
    }
    own.frames[0] = first ? named_callee(backtrace, first) : best_of_others(backtrace);
    own.frames[0] = own.frames[0] ? own.frames[0] : first;
    own.count = own.frames[0] != NULL;
    return own;
}

const struct named_frame *own_code_frame(const struct backtrace *backtrace)
{
    return own_code_find(backtrace).frames[0];
}
