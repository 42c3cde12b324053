/* Go's entry in the table of runtimes. */
#include "runtime/go/binary.h"
#include "runtime/go/goroutines.h"
#include "runtime/go/names.h"
#include "runtime/go/unwind.h"

static void find_line(struct object *object, uint64_t address, struct place *place)
{
    struct symbol symbol = {0};
    if (go_find_places(object, address, &symbol))
        SWAP(*place, symbol.places[symbol.place_count - 1]);
    symbol_clear(&symbol);
}

const struct runtime runtime_go = {
    .claims = go_is_in,
    .naming = {go_find_function, find_line},
    .unwinding = {go_site_role, go_step},
    .inspect = go_inspect,
};
