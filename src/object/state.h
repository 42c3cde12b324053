/* What a worker holds for each file, and the means by which any stage of loading one opens
 * files, reports progress and leaves notes. Only the modules that object/object.h is built on
 * include this directly. `struct objects` owns its objects, and never frees them. */
#ifndef USTACK_OBJECT_STATE_H
#define USTACK_OBJECT_STATE_H

#include <elfutils/libdw.h>

#include "model/memory.h"
#include "object/elf_file.h"
#include "object/opener.h"

struct object {
    struct objects *objects;
    uint32_t index;
    struct file file; /* as the parent described it, with what we learn */
    bool has_update;  /* what we have learnt has yet to be sent to the parent */

    bool opened;
    struct elf_file binary;
    int64_t modified; /* in seconds since the epoch; 0 if it was rebuilt from memory */
    bool from_memory;
    uint64_t memory_base; /* where it was loaded in the process that it was rebuilt from */
    char *found_at;
    struct elf_segment *loads;
    size_t load_count;

    bool searched_debug, fetched_debug;
    struct elf_file debug; /* a separate debug file */
    char *debug_found_at;
    struct elf_file package; /* the .dwp file, inflated */
    bool loaded_dwarf, loaded_frames;
    Dwarf *dwarf, *frames_dwarf;
    Dwarf *shared_dwarf;         /* what dwz has moved out of `dwarf` */
    struct inflation *inflation; /* of `dwarf`, if that was begun ahead and is not loaded yet */
    struct elf_file dwarf_file;  /* what `dwarf` reads, inflated */
    Dwarf_Die *lone_units;
    size_t lone_unit_count;
    bool needs_all_units;
    struct symbol_table *symbols;
    struct dynamic *dynamic;
    struct dwarf_index *dwarf_index; /* only symbols/scopes.c looks inside it */
    /* The runtime that claims this file, and what it has learnt. Only runtime/ looks inside them.
     */
    const struct runtime *runtime;
    struct runtime_cache *runtime_cache;
};

struct objects {
    const struct lookup_settings *settings;
    struct opener *opener;
    struct progress *progress;
    const struct naming_hooks *naming;
    bool tables_only; /* read no symbols and no debug data: this process has capabilities */
    bool may_inflate_ahead;
    struct object **by_index;
    size_t count;
};

/* Tells the parent which file to blame if this worker stalls or dies, and how much input the worker
 * may process before it next reports progress. */
void object_work_on(struct object *object, enum work_stage stage, uint64_t input_size);
/* Records a note about the file for the user. Only the first note is kept. */
void object_note(struct object *object, const char *format, ...) PRINTF_LIKE(2, 3);
/* Maps whatever the opener finds. Empty on failure, with errno set. The descriptor in `result` is
 * closed already. */
struct span objects_map(struct objects *objects, const struct open_request *request,
                        struct opened_file *result);

#endif
