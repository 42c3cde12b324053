/* Whose code a PHP frame is. PHP's standard library is all written in C. */
#include "runtime/kit/origins.h"
#include "runtime/php/reader.h"

/* Recognises php8.2, php-fpm, php-cgi, phpdbg, libphp8.2.so and the opcode cache. */
static bool is_interpreter(const char *module)
{
    const char *name = path_base_name(module);
    return origins_listed(name, strcspn(name, ".0123456789"),
                          "php php-fpm php-cgi phpdbg libphp") ||
           text_equal(name, "opcache.so");
}

static bool is_extension(const char *module)
{
    static const char *const folders[] = {"/lib/php/", "/lib64/php/", "/php/extensions/", NULL};
    return origins_after(module, folders) && text_ends_with(module, ".so");
}

/* Composer installs a package as vendor/MAKER/NAME, and its own files as vendor/composer/FILE. */
static void label_source(struct place *place)
{
    static const char *const composer[] = {"/vendor/", NULL};
    static const char *const system[] = {"/usr/share/php/", "/usr/share/pear/", NULL};
    const char *package = origins_after(place->source, composer);
    const bool has_maker = package;
    if (!package && !(package = origins_after(place->source, system)))
        return;
    size_t length = strcspn(package, "/.");
    const char *slash = has_maker ? strchr(package, '/') : NULL;
    if (slash && (slash = strchr(slash + 1, '/')))
        length = (size_t)(slash - package);
    origins_set(place, ORIGIN_DEPENDENCY, package, length);
}

void php_label_place(struct place *place, const char *module)
{
    const bool is_php = text_equal(place->runtime, PHP_KEYWORD),
               is_file = module && !place->function;
    if (is_php && place->source)
        label_source(place);
    else if (is_file && is_interpreter(module))
        place->origin = ORIGIN_RUNTIME;
    else if (is_php || (is_file && is_extension(module)))
        place->origin = ORIGIN_LIBRARY;
}

/* A tool that Composer has installed is started through vendor/bin. Where no code is the user's
 * own, the outermost package is the program. */
void php_label_process(struct process *process)
{
    const struct place *outermost = NULL;
    const struct stack *stack;
    for (size_t s = 0; (stack = origins_stack(process, s)); s++) {
        for (size_t i = 0; i < stack->place_count; i++) {
            const struct place *place = &stack->places[i].place;
            if (!text_equal(place->runtime, PHP_KEYWORD))
                continue;
            if (place->origin == ORIGIN_OWN)
                return;
            if (place->origin == ORIGIN_DEPENDENCY && !text_equal(place->package, "bin"))
                outermost = place;
        }
    }
    if (outermost)
        origins_adopt(process, outermost);
}
