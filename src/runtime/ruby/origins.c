/* Tells a Ruby program's own code from its gems and the standard library, and names the methods in
 * which it idles. */
#include "runtime/kit/origins.h"

#include <ctype.h>

#include "runtime/ruby/reader.h"

static const struct purpose_rule purposes[] = {
    {"run", PURPOSE_SERVES, "/puma/cluster.rb"},
    {"block in run", PURPOSE_SERVES, "/puma/cluster/worker.rb"},
    {"select_loop", PURPOSE_SERVES, "/puma/reactor.rb"},
    {"master_sleep", PURPOSE_SERVES, "/unicorn/http_server.rb"},
    {"block in create_timeout_thread", PURPOSE_HOUSEKEEPING, "/timeout.rb"},
    {0},
};

static bool is_among(const char *name, const char *words)
{
    return name && origins_listed(name, strlen(name), words);
}

/* These run or serve applications, and are never taken for one. */
static bool is_framework(const char *package)
{
    return is_among(package,
                    "bundler falcon good_job minitest passenger pitchfork puma rack rackup "
                    "railties rake resque rspec-core sidekiq thin unicorn webrick");
}

/* Returns the length of NAME if this part of a path is NAME-VERSION, and otherwise 0. */
static size_t gem_name_length(const char *folder)
{
    for (size_t i = 0; folder[i] && folder[i] != '/'; i++)
        if (folder[i] == '-' && isdigit((uint8_t)folder[i + 1]) &&
            folder[i + 1 + strspn(folder + i + 1, "0123456789")] == '.')
            return i;
    return 0;
}

/* A gem's native code lies some folders deeper than its sources. One from Git has a commit in place
 * of its version. */
static bool label_gem(struct place *place, const char *path)
{
    static const char *const from_git[] = {"/bundler/gems/", NULL};
    static const char *const homes[] = {"/gems/", "/rubygems-integration/", NULL};
    const char *folder = origins_after(path, from_git);
    const char *dash = folder ? memrchr(folder, '-', strcspn(folder, "/")) : NULL;
    size_t length = dash ? (size_t)(dash - folder) : 0;
    for (folder = length ? folder : origins_after(path, homes); folder && !length;) {
        const char *slash = strchr(folder, '/');
        length = slash ? gem_name_length(folder) : 0;
        folder = length ? folder : slash ? slash + 1 : NULL;
    }
    if (length)
        origins_set(place, ORIGIN_DEPENDENCY, folder, length);
    return length != 0;
}

static bool is_in_standard_library(const char *path)
{
    static const char *const versioned[] = {"/lib/ruby/", "/lib64/ruby/", "-linux-gnu/ruby/", NULL};
    const char *version = origins_after(path, versioned);
    return (version && isdigit((uint8_t)*version)) || text_starts_with(path, "/usr/share/ruby") ||
           text_starts_with(path, "/usr/lib64/ruby/");
}

/* Distributions install libraries outside any gem too, in a folder for all versions or for one. */
static void label_path(struct place *place, const char *path)
{
    static const char *const vendors[] = {"/vendor_ruby/", "/site_ruby/", NULL};
    const char *package = origins_after(path, vendors);
    if (package && isdigit((uint8_t)*package) && strchr(package, '/'))
        package = strchr(package, '/') + 1;
    const bool is_core =
        text_starts_with(path, "<internal:") || text_starts_with(package, "rubygems");
    if (!is_core && label_gem(place, path))
        return;
    if (!is_core && package)
        origins_set(place, ORIGIN_DEPENDENCY, package, strcspn(package, "/."));
    else if (is_core || is_in_standard_library(path))
        place->origin = ORIGIN_LIBRARY;
}

static bool is_interpreter(const char *module)
{
    const char *name = path_base_name(module);
    return text_starts_with(name, "libruby") ||
           (text_starts_with(name, "ruby") && !name[4 + strspn(name + 4, "0123456789.")]);
}

/* Of the core's methods with these names, only a queue's can sleep. A plain sleep, like a wait for
 * a reply, is idling unless the program's own code has asked for it. */
static void label_purpose(struct place *place)
{
    if (place->source && !text_starts_with(place->source, "<internal:"))
        origins_set_purpose(place, purposes);
    else if (is_among(place->function, "pop shift deq receive"))
        place->purpose = PURPOSE_TAKES_WORK;
    else if (text_equal(place->function, "sleep"))
        place->purpose = PURPOSE_RECEIVES;
}

/* A C method has no source. If it is a gem's, its native frames say so. */
void ruby_label_place(struct place *place, const char *module)
{
    if (text_equal(place->runtime, RUBY_KEYWORD)) {
        if (place->source)
            label_path(place, place->source);
        else
            place->origin = ORIGIN_LIBRARY;
        label_purpose(place);
    } else if (module && !place->function && is_interpreter(module)) {
        place->origin = ORIGIN_RUNTIME;
    } else if (module && !place->function && text_ends_with(module, ".so")) {
        label_path(place, module);
    }
}

/* Installing a gem writes a script that only loads the gem's own. If the place at this index is
 * such a script, this returns the gem's place, and otherwise NULL. */
static const struct place *find_launched(const struct stack *stack, size_t index)
{
    const struct place *place = &stack->places[index].place;
    if (place->origin != ORIGIN_OWN || !text_equal(place->runtime, RUBY_KEYWORD) ||
        !text_starts_with(place->function, "<") || !place->source ||
        !strstr(place->source, "bin/") || text_ends_with(place->source, ".rb"))
        return NULL;
    while (index && stack->places[index - 1].place.origin == ORIGIN_LIBRARY)
        index--;
    return index && text_equal(stack->places[index].place.function, "load") &&
                   stack->places[index - 1].place.origin == ORIGIN_DEPENDENCY
               ? &stack->places[index - 1].place
               : NULL;
}

/* The launcher counts as part of its gem. That gem is the program, unless it runs other programs.
 */
void ruby_label_process(struct process *process)
{
    for (size_t t = 0; t < process->thread_count; t++) {
        const struct stack *stack = &process->threads[t].stack;
        for (size_t i = 0; i < stack->place_count; i++) {
            const struct place *gem = find_launched(stack, i);
            if (!gem)
                continue;
            origins_set(&stack->places[i].place, ORIGIN_DEPENDENCY, gem->package,
                        strlen(gem->package));
            if (!is_framework(gem->package))
                origins_adopt(process, gem);
        }
    }
}
