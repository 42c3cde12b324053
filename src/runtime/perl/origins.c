/* Whose Perl code it is, by the folders into which Perl and the distributions install modules. */
#include "runtime/kit/origins.h"
#include "runtime/perl/reader.h"

static const struct purpose_rule purposes[] = {
    {"Thread::Queue::dequeue", PURPOSE_TAKES_WORK, NULL},
    {"Net::Server::PreFork::run_parent", PURPOSE_SERVES, NULL},
    {"Net::Server::PreForkSimple::run_parent", PURPOSE_SERVES, NULL},
    {"Net::Server::PreForkSimple::accept", PURPOSE_SERVES, NULL},
    {"Mojo::Server::Prefork::_wait", PURPOSE_SERVES, NULL},
    {"Parallel::Prefork::_wait", PURPOSE_SERVES, NULL},
    {"FCGI::ProcManager::pm_wait", PURPOSE_SERVES, NULL},
    {0},
};

static bool is_interpreter(const char *module)
{
    const char *name = path_base_name(module);
    return text_equal(name, "perl") || text_starts_with(name, "perl5") ||
           text_starts_with(name, "libperl.so");
}

/* Debian keeps the standard library in perl/, and other modules in perl5/ or under /usr/local. */
static bool is_in_standard_library(const char *path)
{
    static const char *const folders[] = {
        "/core_perl/",   "/perl-base/", "/share/perl/5.",    "/perl/5.",
        "/lib/perl5/5.", "/lib/5.",     "/usr/lib64/perl5/", NULL};
    static const char *const added[] = {"/site_perl/", "/vendor_perl/", "/usr/local/share/perl/",
                                        NULL};
    return origins_after(path, folders) && !origins_after(path, added) &&
           !(text_starts_with(path, "/usr/local/lib/") && strstr(path, "/perl/5."));
}

/* A package is named by at most two parts of a module's name, such as Net::Server. The folders
 * before those are for a version, for a platform, or for compiled code. */
static void set_package(struct place *place, const char *path)
{
    size_t length = strcspn(path, "/");
    while (path[length] && (strcspn(path, ".-") < length || text_starts_with(path, "auto/"))) {
        path += length + 1;
        length = strcspn(path, "/");
    }
    const char *second =
        path[length] && !text_ends_with(path + length, ".so") ? path + length + 1 : "";
    AUTO_FREE char *name = text_format("%.*s%s%.*s", (int)strcspn(path, "/."), path,
                                       *second ? "::" : "", (int)strcspn(second, "/."), second);
    origins_set(place, ORIGIN_DEPENDENCY, name, strlen(name));
}

void perl_label_place(struct place *place, const char *module)
{
    static const char *const folders[] = {
        "/site_perl/",   "/vendor_perl/", "/share/perl5/", "/lib/perl5/",
        "/lib64/perl5/", "/perl5/5.",     "/perl/5.",      NULL};
    const bool is_perl = text_equal(place->runtime, PERL_KEYWORD);
    if (!is_perl && (!module || place->function))
        return;
    const char *path = is_perl ? place->source : module, *rest = origins_after(path, folders);
    if (!is_perl && is_interpreter(module))
        place->origin = ORIGIN_RUNTIME;
    else if (!is_perl && !strstr(module, "/auto/"))
        return;
    else if (is_in_standard_library(path))
        place->origin = ORIGIN_LIBRARY;
    else if (rest)
        set_package(place, rest[-1] == '.' ? rest - 1 : rest);
    if (is_perl)
        origins_set_purpose(place, purposes);
}

/* Code from a string has no file, and is taken to belong to whoever calls it. A master's loop is
 * also on the stacks of the workers that it has forked, so a purpose counts only close to the wait.
 */
void perl_label_process(struct process *process)
{
    enum { FRAMES_OF_A_WAIT = 3 };
    const struct stack *stack;
    for (size_t s = 0; (stack = origins_stack(process, s)); s++) {
        const struct place *caller = NULL;
        for (size_t i = stack->place_count; i-- > 0;) {
            struct place *place = &stack->places[i].place;
            if (!text_equal(place->runtime, PERL_KEYWORD))
                continue;
            if (i >= FRAMES_OF_A_WAIT)
                place->purpose = PURPOSE_UNKNOWN;
            if (caller && text_starts_with(place->source, "(eval "))
                origins_set(place, (enum code_origin)caller->origin, caller->package,
                            strlen(caller->package));
            caller = place;
        }
    }
}
