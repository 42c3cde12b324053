#include "analysis/own_code.h"

/* Generated code lies in no file by which to judge it, so there any library counts. */
static bool is_runtime(const struct named_frame *named)
{
    static const char *const modules[] = {"libc.so",   "libc-2.", "libpthread", "libstdc++",
                                          "libc++",    "libgcc",  "ld-linux",   "ld-musl",
                                          "libc.musl", "[vdso]",  NULL};
    static const char *const functions[] = {"__",   "_IO_",  "pthread_", "futex_wait",
                                            "lll_", "std::", NULL};
    static const char *const sources[] = {
        "/usr/include/",  "/usr/lib/",    "/rustc/",     "library/core/",
        "library/alloc/", "library/std/", "../sysdeps/", NULL};
    const struct place *place = named->place;
    const bool is_generated = named->frame->pc && !named->module;
    return named->frame->is_signal || (!named->frame->pc && !*place->runtime) ||
           place->origin == ORIGIN_RUNTIME || (place->origin == ORIGIN_LIBRARY && is_generated) ||
           (named->path && text_starts_with_any(path_base_name(named->path), modules)) ||
           text_starts_with_any(place->function, functions) ||
           text_starts_with_any(place->source, sources) ||
           (place->source && strstr(place->source, "/include/c++/"));
}

static const struct named_frame *first_interpreted(const struct backtrace *backtrace)
{
    for (size_t i = 0; i < backtrace->count; i++)
        if (backtrace->frames[i].interpreted)
            return &backtrace->frames[i];
    return NULL;
}

/* An interpreted frame lies in the interpreter's module, so only its origin says whose it is. */
static bool is_part_of_interpreter(const struct named_frame *named,
                                   const struct named_frame *interpreted)
{
    return named->place->origin == ORIGIN_LIBRARY ||
           (!named->interpreted && named->module == interpreted->module);
}

bool is_library_frame(const struct named_frame *named)
{
    static const char *const folders[] = {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", NULL};
    return is_runtime(named) ||
           (!*named->place->runtime && text_starts_with_any(named->path, folders) &&
            strstr(named->path, ".so"));
}

const struct named_frame *own_code_frame(const struct backtrace *backtrace)
{
    /* A virtual machine's own functions say nothing about the program that it runs, nor do its
     * stubs. */
    for (size_t i = 0; i < backtrace->count; i++)
        if (backtrace->frames[i].frame->named_by_runtime && backtrace->frames[i].place->source &&
            !is_runtime(&backtrace->frames[i]))
            return &backtrace->frames[i];
    const struct named_frame *interpreted = first_interpreted(backtrace);
    /* In a static program, having a line is what tells its own code from the C library's. */
    const struct named_frame *without_line = NULL;
    for (size_t i = 0; i < backtrace->count; i++) {
        const struct named_frame *named = &backtrace->frames[i];
        if (is_runtime(named) || (interpreted && is_part_of_interpreter(named, interpreted)))
            continue;
        if (named->place->source)
            return named;
        without_line = without_line ? without_line : named;
    }
    return interpreted ? interpreted : without_line;
}
