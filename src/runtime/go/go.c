/* Go's entry in the table of runtimes. */
#include "runtime/go/binary.h"
#include "runtime/go/goroutines.h"
#include "runtime/go/names.h"
#include "runtime/go/origins.h"
#include "runtime/go/unwind.h"

const struct runtime runtime_go = {
    .keyword = GO_KEYWORD,
    .title = "Go",
    .claims = go_is_in,
    .naming = {.find_function = go_find_function, .find_places = go_find_places},
    .unwinding = {.site_role = go_site_role, .step = go_step},
    .inspect = go_inspect,
    .label_place = go_label_place,
    .label_process = go_label_process,
};
