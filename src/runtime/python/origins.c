#include "runtime/python/origins.h"

#include "runtime/kit/origins.h"
#include "runtime/python/reader.h"

/* A function's name has its class from Python 3.11 on, so the rules go by the part after that. */
static const struct purpose_rule purposes[] = {
    {"get", PURPOSE_TAKES_WORK, "/queue.py"},
    {"get", PURPOSE_TAKES_WORK, "/queues.py"},
    {"_wait_for_data", PURPOSE_RECEIVES, "/asyncio/streams.py"},
    {"recv", PURPOSE_RECEIVES, "/gevent/_socketcommon.py"},
    {"wait", PURPOSE_TAKES_WORK, "/asyncio/locks.py"},
    {"join", PURPOSE_SERVES, "/threading.py"},
    {"_shutdown", PURPOSE_SERVES, "/threading.py"},
    {"accept", PURPOSE_SERVES, "/socket.py"},
    {"serve_forever", PURPOSE_SERVES, "/asyncio/base_events.py"},
    {"sleep", PURPOSE_SERVES, "/gunicorn/arbiter.py"},
    {"wait_for_signals", PURPOSE_SERVES, "/gunicorn/arbiter.py"},
    {"wait", PURPOSE_SERVES, "/gunicorn/workers/sync.py"},
    {"wait_result_broken_or_wakeup", PURPOSE_SERVES, "/concurrent/futures/process.py"},
    {"_wait_for_updates", PURPOSE_SERVES, "/multiprocessing/pool.py"},
    {"_handle_results", PURPOSE_SERVES, "/multiprocessing/pool.py"},
    {"main", PURPOSE_HOUSEKEEPING, "/multiprocessing/resource_tracker.py"},
    {"result", PURPOSE_AWAITS, "/concurrent/futures/_base.py"},
    {"_communicate", PURPOSE_AWAITS, "/subprocess.py"},
    {"join", PURPOSE_AWAITS, "/multiprocessing/process.py"},
    {0},
};

/* These run or serve applications, and are never taken for one. */
static bool is_framework(const char *package)
{
    return origins_listed(
        package, strlen(package),
        "aiohttp anyio asgiref billiard boto3 botocore celery cheroot click daphne django dramatiq "
        "eventlet falcon fastapi fire flask gevent greenlet grpc gunicorn httpcore httpx hypercorn "
        "kombu opentelemetry pkg_resources pluggy psycopg psycopg2 pymongo _pytest pytest redis "
        "requests rq sanic sentry_sdk sqlalchemy starlette tenacity tornado trio twisted typer "
        "urllib3 uvicorn uvloop waitress werkzeug");
}

static bool is_in_standard_library(const char *path)
{
    static const char *const folders[] = {"/lib/python3.", "/lib64/python3.", "/lib/python3/",
                                          NULL};
    return origins_after(path, folders) || text_starts_with(path, "<frozen ");
}

static bool is_interpreter(const char *module)
{
    const char *name = path_base_name(module);
    return text_starts_with(name, "libpython3") || text_starts_with(name, "python3");
}

static void label_purpose(struct place *place)
{
    const char *dot = place->function ? strrchr(place->function, '.') : NULL;
    struct place method = {.function = place->function + (dot ? dot + 1 - place->function : 0),
                           .source = place->source};
    origins_set_purpose(&method, purposes);
    place->purpose = method.purpose;
}

/* Packages and the standard library also have native code, in modules of their own. */
void python_label_place(struct place *place, const char *module)
{
    static const char *const folders[] = {"/site-packages/", "/dist-packages/", NULL};
    const bool is_python = text_equal(place->runtime, PYTHON_KEYWORD);
    if (!is_python && (!module || place->function))
        return;
    const char *path = is_python ? place->source : module;
    const char *package = origins_after(path, folders);
    if (package)
        origins_set(place, ORIGIN_DEPENDENCY, package, strcspn(package, "/.-"));
    else if (is_in_standard_library(path))
        place->origin = ORIGIN_LIBRARY;
    else if (!is_python && is_interpreter(module))
        place->origin = ORIGIN_RUNTIME;
    if (is_python && place->function)
        label_purpose(place);
}

/* Recognises "-m shop", "-A shop", "shop.wsgi" and "shop:application". */
static bool command_names(const struct process *process, const char *package)
{
    static const char *const options[] = {"-m", "-A", "--app", "--module", NULL};
    const char *start = (const char *)process->command_line.data, *before = NULL;
    const size_t length = strlen(package);
    for (size_t at = 0; at < process->command_line.size; at += strlen(before) + 1) {
        const char *word = start + at;
        if (!memchr(word, 0, process->command_line.size - at))
            break;
        if (text_starts_with(word, package) &&
            (word[length] ? strchr(".:", word[length]) != NULL : text_among(before, options)))
            return true;
        before = word;
    }
    return false;
}

/* An installer writes a script into bin/ that only calls the package. */
static bool is_launcher(const struct place *place)
{
    const char *source = place->source;
    if (!source || !text_equal(place->function, "<module>") || text_ends_with(source, ".py"))
        return false;
    return strstr(source, "/bin/") || text_starts_with(source, "bin/") || *source == '<';
}

/* An application may be installed among its dependencies. Then the command line names it, or it is
 * the first package past the frameworks in a process that has no other code of its own. */
void python_label_process(struct process *process)
{
    const struct place *outermost = NULL;
    bool has_own_code = false;
    const struct stack *stack;
    for (size_t s = 0; (stack = origins_stack(process, s)); s++) {
        for (size_t i = stack->place_count; i-- > 0;) {
            const struct place *place = &stack->places[i].place;
            if (!text_equal(place->runtime, PYTHON_KEYWORD))
                continue;
            has_own_code |= place->origin == ORIGIN_OWN && !is_launcher(place);
            if (place->origin != ORIGIN_DEPENDENCY || is_framework(place->package))
                continue;
            outermost = outermost ? outermost : place;
            if (command_names(process, place->package))
                origins_adopt(process, place);
        }
    }
    if (outermost && !has_own_code && !*process->own_packages[0])
        origins_adopt(process, outermost);
}
