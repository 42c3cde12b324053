#include "analysis/own_code.h"

static bool is_runtime(const struct named_frame *named)
{
    static const char *const modules[] = {"libc.so",   "libc-2.", "libpthread", "libstdc++",
                                          "libc++",    "libgcc",  "ld-linux",   "ld-musl",
                                          "libc.musl", "[vdso]",  NULL};
    static const char *const functions[] = {"__",   "_IO_",     "pthread_", "futex_wait",
                                            "lll_", "std::",    "java.",    "jdk.",
                                            "sun.", "runtime.", NULL};
    static const char *const sources[] = {
        "/usr/include/",  "/usr/lib/",    "/rustc/",     "library/core/",
        "library/alloc/", "library/std/", "../sysdeps/", NULL};
    return named->frame->is_signal || (!named->frame->pc && !named->place->runtime) ||
           (named->path && text_starts_with_any(path_base_name(named->path), modules)) ||
           text_starts_with_any(named->place->function, functions) ||
           text_starts_with_any(named->place->source, sources) ||
           (named->place->source && strstr(named->place->source, "/include/c++/"));
}

static const struct named_frame *first_python_frame(const struct backtrace *backtrace)
{
    for (size_t i = 0; i < backtrace->count; i++)
        if (backtrace->frames[i].place->runtime == RUNTIME_PYTHON)
            return &backtrace->frames[i];
    return NULL;
}

static bool is_in_python_library(const char *path)
{
    return path && strstr(path, "/lib") && strstr(path, "/python3.") && !strstr(path, "-packages/");
}

/* A Python frame lies in the interpreter's module, so only its source says whose it is. */
static bool is_part_of_python(const struct named_frame *named, const struct named_frame *python)
{
    const char *source = named->place->source;
    if (named->place->runtime == RUNTIME_PYTHON)
        return is_in_python_library(source) || (source && text_starts_with(source, "<frozen "));
    return named->module == python->module || is_in_python_library(named->path);
}

bool is_library_frame(const struct named_frame *named)
{
    static const char *const folders[] = {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", NULL};
    return is_runtime(named) ||
           (!named->place->runtime && text_starts_with_any(named->path, folders) &&
            strstr(named->path, ".so"));
}

const struct named_frame *own_code_frame(const struct backtrace *backtrace)
{
    /* The JVM's own functions say nothing about the program that it runs, nor do its stubs. */
    for (size_t i = 0; i < backtrace->count; i++)
        if (backtrace->frames[i].place->runtime == RUNTIME_JAVA &&
            backtrace->frames[i].place->source && !is_runtime(&backtrace->frames[i]))
            return &backtrace->frames[i];
    const struct named_frame *python = first_python_frame(backtrace);
    /* In a static program, having a line is what tells its own code from the C library's. */
    const struct named_frame *without_line = NULL;
    for (size_t i = 0; i < backtrace->count; i++) {
        const struct named_frame *named = &backtrace->frames[i];
        if (is_runtime(named) || (python && is_part_of_python(named, python)))
            continue;
        if (named->place->source)
            return named;
        without_line = without_line ? without_line : named;
    }
    return python ? python : without_line;
}
