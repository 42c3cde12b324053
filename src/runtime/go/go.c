/* Go's entry in the table of runtimes. */
#include "runtime/go/binary.h"
#include "runtime/go/goroutines.h"
#include "runtime/go/names.h"
#include "runtime/go/unwind.h"

const struct runtime runtime_go = {
    .title = "Go",
    .claims = go_is_in,
    .naming = {go_find_function, go_find_places},
    .unwinding = {.site_role = go_site_role, .step = go_step},
    .inspect = go_inspect,
};
