/* Finds the function at an address without using DWARF: from the symbols, or else from a runtime's
 * own tables. Names belong to the object. The first call for a file may open and read it. */
#ifndef USTACK_OBJECT_FUNCTION_H
#define USTACK_OBJECT_FUNCTION_H

#include "model/snapshot.h"
#include "object/symbol_table.h"

/* How a language runtime's own tables name its code. runtime/runtime.h supplies these. */
struct naming_hooks {
    /* This is asked when no symbol covers the address. */
    bool (*find_function)(struct object *object, uint64_t address, struct symbol_match *match);
    /* This is asked before the debug data. It adds the functions and lines at the address. */
    bool (*find_places)(struct object *object, uint64_t address, struct symbol *symbol);
    /* This is asked last, of every runtime and for any file. Where a compiler has generated the
     * source that the places name, it turns them into those of the source that was written. */
    void (*translate_places)(struct object *object, uint64_t address, struct symbol *symbol);
};

bool object_function(struct object *object, uint64_t address, struct symbol_match *match);
/* Returns the file that the process has at `*address`, and turns that into the file's own address.
 * Returns NULL outside modules. */
struct object *object_at(struct objects *objects, const struct process *process, uint64_t *address);
/* Returns the mangled name of a frame's function, or NULL. */
const char *frame_function_name(struct objects *objects, const struct process *process,
                                const struct frame *frame);

#endif
