/* Go's entry in the table of runtimes. */
#include "runtime/go/binary.h"
#include "runtime/go/goroutines.h"
#include "runtime/go/names.h"
#include "runtime/go/unwind.h"

/* Without lines, Go's functions are named as native ones are, so the name alone must tell. */
static enum code_origin origin_of(const struct place *place, const char *module)
{
    (void)module;
    return text_starts_with(place->function, "runtime.") ? ORIGIN_RUNTIME : ORIGIN_UNKNOWN;
}

const struct runtime runtime_go = {
    .keyword = GO_KEYWORD,
    .title = "Go",
    .claims = go_is_in,
    .naming = {.find_function = go_find_function, .find_places = go_find_places},
    .unwinding = {.site_role = go_site_role, .step = go_step},
    .inspect = go_inspect,
    .origin_of = origin_of,
};
