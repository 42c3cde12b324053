#include "runtime/go/origins.h"

#include "runtime/go/names.h"
#include "runtime/kit/origins.h"

/* More goroutines than this at one receive are more likely a leak than a pool. */
enum { LARGEST_POOL = 512 };

static const struct purpose_rule purposes[] = {
    {"internal/poll.(*FD).Accept", PURPOSE_SERVES, NULL},
    {"os/signal.signal_recv", PURPOSE_HOUSEKEEPING, NULL},
    {"sync.(*Cond).Wait", PURPOSE_TAKES_WORK, NULL},
    {"net/http.(*Transport).dialConn", PURPOSE_AWAITS, NULL},
    {0},
};

static bool starts_with_host(const char *function)
{
    const size_t host = strcspn(function, "/([");
    return function[host] == '/' && memchr(function, '.', host);
}

/* A module may have a name without a dot too, so that alone does not tell. */
static bool is_standard(const char *function)
{
    return !starts_with_host(function) &&
           origins_listed(function, strcspn(function, "/."),
                          "archive bufio bytes cmp compress container context crypto database "
                          "debug embed encoding "
                          "errors expvar flag fmt go hash html image index internal io iter log "
                          "maps math mime net os "
                          "path plugin reflect regexp runtime slices sort strconv strings sync "
                          "syscall testing text "
                          "time unicode unique vendor weak");
}

/* Without lines, Go's functions are named as native ones are. A C compiler adds endings such as
 * ".part.0" and ".cold" to its names, which must not be taken for Go's. */
static bool is_named_like_go(const char *function)
{
    const char *dot = strchr(function, '.');
    return dot && !strstr(function, "::") &&
           !origins_listed(dot + 1, strcspn(dot + 1, "."),
                           "part isra constprop cold lto_priv llvm localalias");
}

/* Returns the length of the module's path, as far as that can be told from an import path. */
static size_t module_length(const char *function)
{
    const size_t host = strcspn(function, "/");
    const bool has_owners =
        origins_listed(function, host, "github.com gitlab.com bitbucket.org golang.org");
    size_t length = host;
    if (has_owners && function[length])
        length += 1 + strcspn(function + length + 1, "/");
    return function[length] ? length + 1 + strcspn(function + length + 1, "/.") : length;
}

/* With -trimpath every source starts with its module's path. go_label_process() then finds out
 * which of those is the program. */
static bool is_from_other_module(const struct place *place)
{
    static const char *const marks[] = {"@v", "/vendor/", "/gocode/src/", NULL};
    if (text_starts_with(place->function, "main.") || !place->source)
        return false;
    return origins_after(place->source, marks) ||
           (starts_with_host(place->function) && *place->source != '/');
}

void go_label_place(struct place *place, const char *module)
{
    static const char *const runtime[] = {"runtime.", "runtime/internal/", "runtime/cgo",
                                          "internal/runtime/", NULL};
    static const char *const glue[] = {"_cgo_", "x_cgo_", "crosscall", "threadentry", NULL};
    const char *function = place->function;
    const bool is_go = text_equal(place->runtime, GO_KEYWORD);
    if (!function || (!is_go && (!module || *place->runtime)))
        return;
    /* Some of the runtime's assembly has names without a package. */
    if (text_starts_with_any(function, runtime) || text_starts_with_any(function, glue) ||
        (is_go && !strchr(function, '.')))
        place->origin = ORIGIN_RUNTIME;
    else if (!is_go && !is_named_like_go(function))
        return;
    else if (is_standard(function))
        place->origin = ORIGIN_LIBRARY;
    else if (is_from_other_module(place))
        origins_set(place, ORIGIN_DEPENDENCY, function, module_length(function));
    else if (is_go)
        place->origin = ORIGIN_OWN;
    origins_set_purpose(place, purposes);
}

/* A pool's worker receives in the function that it was started with, or in one that a closure
 * calls. One that waits for a reply is deeper in its work. */
static bool receives_work(const struct task_group *group)
{
    const struct stack *stack = &group->stack;
    const char *entry = stack->places[stack->place_count - 1].place.function;
    if (!group->state || !entry)
        return false;
    return text_equal(group->state, "select (no cases)") ||
           ((text_equal(group->state, "chan receive") || text_equal(group->state, "select")) &&
            group->member_count <= LARGEST_POOL && !text_equal(entry, "main.main") &&
            (stack->place_count == 1 || (stack->place_count == 2 && strstr(entry, ".func"))));
}

static const char *source_of_main(const struct tasks *tasks)
{
    for (size_t g = 0; g < tasks->count; g++) {
        const struct stack *stack = &tasks->groups[g].stack;
        for (size_t i = 0; i < stack->place_count; i++)
            if (text_equal(stack->places[i].place.function, "main.main"))
                return stack->places[i].place.source;
    }
    return NULL;
}

/* The program's module is the one that has the source of main.main. */
void go_label_process(struct process *process)
{
    const char *main_source = source_of_main(&process->tasks);
    for (size_t g = 0; g < process->tasks.count; g++) {
        const struct task_group *group = &process->tasks.groups[g];
        if (!text_equal(group->runtime, GO_KEYWORD) || !group->stack.place_count)
            continue;
        for (size_t i = 0; main_source && i < group->stack.place_count; i++) {
            const struct place *place = &group->stack.places[i].place;
            const char *found = *place->package ? strstr(main_source, place->package) : NULL;
            if (found && strspn(found + strlen(place->package), "/@"))
                origins_adopt(process, place);
        }
        if (receives_work(group))
            group->stack.places->place.purpose = PURPOSE_TAKES_WORK;
    }
}
