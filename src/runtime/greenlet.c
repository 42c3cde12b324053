/* Python's greenlets, as gevent and eventlet use them, take turns on their thread's stack: a switch
 * copies one's frames out and another's in. What lies beyond a greenlet's first frame is therefore
 * whatever the others have left there, and a walk must not go on into it. */
#include "object/dynamic.h"
#include "runtime/runtime.h"

static bool claims(const struct object *object)
{
    static const char *const names[] = {"_greenlet.", "greenlet.", NULL};
    static const char *const entries[] = {"PyInit__greenlet", "PyInit_greenlet", "initgreenlet"};
    if (!object->file.path || !text_starts_with_any(path_base_name(object->file.path), names))
        return false;
    struct elf_symbol entry;
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        if (dynamic_find_export(object, entries[i], &entry))
            return true;
    return false;
}

/* Returns the name of the function in another file that the site calls, or "". */
static const char *import_called(struct object *object, const struct site *site)
{
    const uint64_t slot = !site->has_call       ? 0
                          : site->call.indirect ? site->call.slot
                                                : dynamic_stub_slot(object, site->call.target);
    const char *name = slot ? dynamic_slot_name(object, slot) : NULL;
    return name ? name : "";
}

/* The functions in question may be inlined or stripped, so they are also known by what they call.
 */
static enum site_role site_role(const struct module_rules *rules, const struct site *site)
{
    static const char *const runners[] = {"PyObject_Call", "PyEval_CallObjectWithKeywords", NULL};
    struct symbol_match match;
    const char *function =
        symbol_table_function(rules->object, site->address, &match) ? match.name : "";
    const char *callee = import_called(rules->object, site);
    if (strstr(function, "inner_bootstrap") || text_among(callee, runners))
        return ROLE_OUTERMOST;
    /* In the middle of a switch the stack is partly one greenlet's and partly another's. There is
     * no `step` hook, so the walk ends. */
    return strstr(function, "slp_") || text_equal(callee, "memcpy") ? ROLE_RUNTIME : ROLE_PLAIN;
}

const struct runtime runtime_greenlet = {.claims = claims, .unwinding.site_role = site_role};
